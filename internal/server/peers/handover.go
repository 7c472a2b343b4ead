package peers

import (
	"bufio"
	"bytes"
	"context"
	"crypto/cipher"
	"crypto/rand"
	"net/http"
	"net/textproto"
	"time"

	"github.com/go-json-experiment/json"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/sandbox"
)

// Each side of a handover sends a heartbeat this often, and gives up when it has missed more than maxMissed.
const heartbeat, maxMissed = time.Second, 3

// handoverMessage is what one side of a handover sends the other. With no field set, it is a heartbeat.
type handoverMessage struct {
	Request *handedRequest `json:"request,omitzero"`
	// Message is a notification, or the error that ends the call.
	Message protocol.Raw  `json:"message,omitzero"`
	Result  *handedResult `json:"result,omitzero"`
	Cancel  bool          `json:"cancel,omitzero"`
}

type handedRequest struct {
	Message protocol.Raw `json:"message"`
	// Header is as HTTP writes it, since a value need not be UTF-8.
	Header []byte `json:"header"`
}

type handedResult struct {
	Fields    protocol.Raw `json:"fields"`
	Meta      protocol.Raw `json:"meta"`
	Questions protocol.Raw `json:"questions,omitzero"`
	State     string       `json:"state,omitzero"`
}

// handoverConn is one side of a handover: an encrypted connection to another replica, for one call.
type handoverConn struct {
	bus          *Bus
	call, remote string
	cipher       cipher.AEAD
	// inbox has the messages that are not yet decrypted.
	inbox chan []byte
	// ctx ends when the handover is given up, which cancel does.
	ctx    context.Context
	cancel context.CancelFunc
}

func (b *Bus) connect(ctx context.Context, call, remote string) *handoverConn {
	c := &handoverConn{bus: b, call: call, remote: remote, inbox: make(chan []byte, 4096)}
	c.ctx, c.cancel = context.WithCancel(ctx)
	b.handovers.Store(call, c)
	return c
}

func (c *handoverConn) close() {
	c.bus.handovers.Delete(c.call)
	c.cancel()
}

// Send implements routes.Peer.
func (c *handoverConn) Send(m *protocol.Message) error {
	return c.write(handoverMessage{Message: m.Bytes()})
}

func (c *handoverConn) write(m handoverMessage) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxMissed*heartbeat)
	defer cancel()
	encrypted := c.cipher.Seal(nil, nil, data, []byte(c.call+c.bus.Replica))
	return c.bus.publish(ctx, replicaTopic(c.remote), directMessage{Call: c.call, From: c.bus.Replica, Opens: m.Request != nil, Encrypted: encrypted})
}

// decrypt reports false for a message that the other side did not encrypt for this call.
func (c *handoverConn) decrypt(encrypted []byte) (m handoverMessage, ok bool) {
	data, err := c.cipher.Open(nil, nil, encrypted, []byte(c.call+c.remote))
	ok = err == nil && json.Unmarshal(data, &m) == nil
	return m, ok
}

// read gives the next message that is not a heartbeat, and false once either side has gone.
// Meanwhile it sends a heartbeat at each tick.
func (c *handoverConn) read(tick <-chan time.Time) (handoverMessage, bool) {
	for missed := 0; missed <= maxMissed; {
		select {
		case encrypted := <-c.inbox:
			m, ok := c.decrypt(encrypted)
			if !ok {
				continue
			}
			missed = 0
			if m.Message != nil || m.Result != nil || m.Cancel {
				return m, true
			}
		case <-tick:
			missed++
			_ = c.write(handoverMessage{}) // the other side counts a lost one as missed
		case <-c.ctx.Done():
			return handoverMessage{}, false
		}
	}
	return handoverMessage{}, false
}

// HandOver has another replica serve a request, and passes its notifications on to req.Peer. It is for a client's retry
// with its answers, when the call that asked is parked on that replica.
func (b *Bus) HandOver(ctx context.Context, replica string, table *routes.Table, msg *protocol.Message, req *routes.Request) (routes.Result, *protocol.Error) {
	c := b.connect(ctx, rand.Text(), replica)
	defer c.close()
	var header bytes.Buffer
	_ = req.Header.Write(&header) // a buffer takes everything
	if req.SandboxName != "" {    // which the URL may have named
		_ = http.Header{sandbox.Header: {req.SandboxName}}.Write(&header)
	}
	var err error
	if c.cipher, err = table.Sealer(ctx); err == nil {
		err = c.write(handoverMessage{Request: &handedRequest{Message: msg.Bytes(), Header: append(header.Bytes(), "\r\n"...)}})
	}
	if err != nil {
		return routes.Result{}, store.ClientError(ctx, b.Logger, err)
	}
	for tick := time.Tick(heartbeat); ; {
		reply, ok := c.read(tick)
		var m protocol.Message
		switch {
		case ok && reply.Result != nil:
			// All three were written from objects.
			fields, _ := protocol.ParseObject(reply.Result.Fields)
			meta, _ := protocol.ParseObject(reply.Result.Meta)
			questions, _ := protocol.ParseObject(reply.Result.Questions)
			if reply.Result.State != "" {
				return routes.Result{Pending: &protocol.Pending{Questions: questions, State: reply.Result.State}}, nil
			}
			return routes.Result{Fields: fields, Meta: meta}, nil
		case !ok || protocol.ParseUpstreamMessage(&m, reply.Message) != nil:
			_ = c.write(handoverMessage{Cancel: true}) // if it is lost, the missed heartbeats end the call
			return routes.Result{}, protocol.Errorf(protocol.CodeUnavailable, "The replica that held this call is gone; make the call again without requestState")
		case m.Error != nil:
			return routes.Result{}, m.Error
		case req.Peer != nil && req.Peer.Send(&m) != nil:
			c.cancel()
		}
	}
}

func (b *Bus) receiveHandover(m directMessage) {
	if m.Opens {
		go b.takeOver(b.connect(context.Background(), m.Call, m.From), m.Encrypted)
	} else if found, ok := b.handovers.Load(m.Call); ok {
		c := found.(*handoverConn)
		select {
		case c.inbox <- m.Encrypted:
		default:
			c.cancel() // a message is lost, so the call can't go on
		}
	}
}

// takeOver serves the request in a handover's first message. If it sends nothing, the other side gives up in time.
func (b *Bus) takeOver(c *handoverConn, encrypted []byte) {
	defer c.close()
	table := b.Tables.Peek()
	if table == nil {
		return // this replica has only just started, and so holds no call
	}
	var err error
	if c.cipher, err = table.Sealer(c.ctx); err != nil {
		return
	}
	first, ok := c.decrypt(encrypted)
	if !ok || first.Request == nil {
		return
	}
	go func() {
		c.read(time.Tick(heartbeat)) // all that the other side can say is that it has gone
		c.cancel()
	}()
	header, _ := textproto.NewReader(bufio.NewReader(bytes.NewReader(first.Request.Header))).ReadMIMEHeader() // net/http wrote it
	id, result, problem := b.on.Handover(c.ctx, http.Header(header), first.Request.Message, c)
	if problem != nil {
		_ = c.Send(&protocol.Message{ID: id, Error: problem})
		return
	}
	handed := &handedResult{Fields: result.Fields.Raw(), Meta: result.Meta.Raw()}
	if result.Pending != nil {
		handed.Questions, handed.State = result.Pending.Questions.Raw(), result.Pending.State
	}
	_ = c.write(handoverMessage{Result: handed})
}

// AwaitHandovers waits for the calls that this replica serves for others, which hold no connection of its own.
// It reports false if ctx ends first.
func (b *Bus) AwaitHandovers(ctx context.Context) bool {
	for {
		idle := true
		for range b.handovers.Range {
			idle = false
		}
		if idle || ctx.Err() != nil {
			return idle
		}
		time.Sleep(heartbeat / 50)
	}
}
