package server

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
	"mcpproxy/routes"
)

// A retry whose call is parked on another replica is handed over to that one, which answers through the store.

// pulse is how often each side of a handover shows that it is there. Three missed ones end it.
const pulse = time.Second

// letter is one message of a handover. With none of Request, Message and Result, it is a pulse.
type letter struct {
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

// correspondent is one side of a handover.
type correspondent struct {
	*Server
	ctx         context.Context
	call, other string
	seal        cipher.AEAD
	// inbox has sealed letters.
	inbox chan []byte
	// overrun is closed when the inbox has lost a letter.
	overrun context.CancelFunc
}

func (s *Server) correspond(ctx context.Context, call, other string) (c *correspondent, end func()) {
	c = &correspondent{Server: s, call: call, other: other, inbox: make(chan []byte, 4096)}
	c.ctx, c.overrun = context.WithCancel(ctx)
	s.handovers.Store(call, c)
	return c, func() { s.handovers.Delete(call); c.overrun() }
}

func (c *correspondent) post(l letter) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*pulse)
	defer cancel()
	return c.mail(ctx, c.other, envelope{Call: c.call, From: c.Replica, Opens: l.Request != nil, Letter: c.seal.Seal(nil, nil, data, []byte(c.call+c.Replica))})
}

// open reports false for a letter that the other side did not seal for this call.
func (c *correspondent) open(sealed []byte) (l letter, ok bool) {
	data, err := c.seal.Open(nil, nil, sealed, []byte(c.call+c.other))
	ok = err == nil && json.Unmarshal(data, &l) == nil
	return l, ok
}

// next gives the other side's next letter that says something, and false once either side has gone.
func (c *correspondent) next(beat <-chan time.Time) (letter, bool) {
	for missed := 0; missed <= 3; {
		select {
		case sealed := <-c.inbox:
			l, ok := c.open(sealed)
			if !ok {
				continue
			}
			missed = 0
			if l.Message != nil || l.Result != nil || l.Cancel {
				return l, true
			}
		case <-beat:
			missed++
			_ = c.post(letter{}) // a lost pulse shows as silence
		case <-c.ctx.Done():
			return letter{}, false
		}
	}
	return letter{}, false
}

func (s *Server) receiveLetter(e envelope) {
	if e.Opens {
		c, end := s.correspond(context.Background(), e.Call, e.From)
		go func() {
			defer end()
			c.takeOver(e.Letter)
		}()
	} else if found, ok := s.handovers.Load(e.Call); ok {
		select {
		case found.(*correspondent).inbox <- e.Letter:
		default:
			found.(*correspondent).overrun()
		}
	}
}

// AwaitHandovers waits for the calls that this replica serves for others, which hold no connection of its own.
// It reports false if ctx ends first.
func (s *Server) AwaitHandovers(ctx context.Context) bool {
	for {
		idle := true
		for range s.handovers.Range {
			idle = false
		}
		if idle || ctx.Err() != nil {
			return idle
		}
		time.Sleep(pulse / 50)
	}
}

// handOver has another replica serve a request.
func (s *Server) handOver(ctx context.Context, x *exchange, owner string) (routes.Result, *protocol.Error) {
	c, end := s.correspond(ctx, rand.Text(), owner)
	defer end()
	var header bytes.Buffer
	_ = x.req.Header.Write(&header) // a buffer takes everything
	var err error
	if c.seal, err = x.table.Sealer(ctx); err == nil {
		err = c.post(letter{Request: &handedRequest{Message: x.msg.Bytes(), Header: append(header.Bytes(), "\r\n"...)}})
	}
	if err != nil {
		return routes.Result{}, s.storeFailed(ctx, err)
	}
	beat := time.NewTicker(pulse)
	defer beat.Stop()
	for {
		l, ok := c.next(beat.C)
		var m protocol.Message
		switch {
		case ok && l.Result != nil:
			return l.Result.result(), nil
		case !ok || protocol.ParseUpstreamMessage(&m, l.Message) != nil:
			_ = c.post(letter{Cancel: true}) // without it, the silence ends the call
			return routes.Result{}, protocol.Errorf(protocol.CodeUnavailable, "The replica that held this call is gone; make the call again without requestState")
		case m.Error != nil:
			return routes.Result{}, m.Error
		case x.req.Peer != nil && x.req.Peer.Send(&m) != nil:
			c.overrun()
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

// Send implements routes.Peer.
func (c *correspondent) Send(m *protocol.Message) error { return c.post(letter{Message: m.Bytes()}) }

// takeOver answers the first letter of a handover. The other side takes silence for a failure.
func (c *correspondent) takeOver(sealed []byte) {
	var err error
	table := c.Tables.Peek()
	if table == nil {
		return // it has only just started, and so holds no call
	}
	if c.seal, err = table.Sealer(c.ctx); err != nil {
		return
	}
	first, ok := c.open(sealed)
	if !ok || first.Request == nil {
		return
	}
	go func() {
		beat := time.NewTicker(pulse)
		defer beat.Stop()
		c.next(beat.C) // all that the other side can say is that it has gone
		c.overrun()
	}()
	x := &exchange{}
	result, problem := c.serve(x, first.Request)
	if problem != nil {
		_ = c.Send(&protocol.Message{ID: x.msg.ID, Error: problem}) // or else the silence says it
		return
	}
	answer := &handedResult{Fields: result.Fields.Raw(), Meta: result.Meta.Raw()}
	if result.Pending != nil {
		answer.Questions, answer.State = result.Pending.Questions.Raw(), result.Pending.State
	}
	_ = c.post(letter{Result: answer})
}

// serve holds a request to this replica's own credentials and limits, as if it had come here, and runs it.
func (c *correspondent) serve(x *exchange, handed *handedRequest) (_ routes.Result, problem *protocol.Error) {
	header, _ := textproto.NewReader(bufio.NewReader(bytes.NewReader(handed.Header))).ReadMIMEHeader() // net/http wrote it
	x.req.Header, x.req.Peer = http.Header(header), c
	var err error
	if x.req.Caller, x.table, err = c.Identify(c.ctx, x.req.Header); err != nil {
		return routes.Result{}, Unidentified(err)
	}
	defer x.release()
	if problem = protocol.ParseMessage(&x.msg, handed.Message, x.table.Config.Server.Limits.Depth); problem == nil {
		problem = x.prepare()
	}
	if problem == nil {
		problem = c.admit(x)
	}
	if problem != nil {
		return routes.Result{}, problem
	}
	defer c.leave(x)
	return x.table.Serve(c.ctx, &x.req)
}
