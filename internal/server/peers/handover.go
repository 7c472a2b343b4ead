package peers

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"net/http"
	"net/textproto"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
)

// HandOver has another replica serve a request, and passes its notifications on to req.Peer. It is for a client's retry
// with its answers, when the call that asked is parked on that replica.
func (b *Bus) HandOver(ctx context.Context, replica string, table *routes.Table, msg *protocol.Message, req *routes.Request) (routes.Result, *protocol.Error) {
	c := b.connect(ctx, rand.Text(), replica)
	defer c.close()
	var header bytes.Buffer
	_ = req.Header.Write(&header) // a buffer takes everything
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
			return reply.Result.result(), nil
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

func (h *handedResult) result() routes.Result {
	// All three were written from objects.
	fields, _ := protocol.ParseObject(h.Fields)
	meta, _ := protocol.ParseObject(h.Meta)
	questions, _ := protocol.ParseObject(h.Questions)
	if h.State != "" {
		return routes.Result{Pending: &protocol.Pending{Questions: questions, State: h.State}}
	}
	return routes.Result{Fields: fields, Meta: meta}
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
