package server

import (
	"context"
	"crypto/rand"
	"net/http"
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
	Call    string         `json:"call"`
	From    string         `json:"from,omitzero"`
	Request *handedRequest `json:"request,omitzero"`
	// Message is a notification, or the error that ends the call.
	Message protocol.Raw  `json:"message,omitzero"`
	Result  *handedResult `json:"result,omitzero"`
	Cancel  bool          `json:"cancel,omitzero"`
}

type handedRequest struct {
	Message  protocol.Raw `json:"message"`
	Header   http.Header  `json:"header"`
	CallerID string       `json:"caller"`
	Scopes   []string     `json:"scopes"`
	Claims   protocol.Raw `json:"claims,omitzero"`
	Token    string       `json:"token"`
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
	inbox       chan letter
	// overrun is closed when the inbox has lost a letter.
	overrun context.CancelFunc
}

func replicaTopic(id string) string { return "replica:" + id }

func (s *Server) correspond(ctx context.Context, call, other string) (c *correspondent, end func()) {
	c = &correspondent{Server: s, call: call, other: other, inbox: make(chan letter, 4096)}
	c.ctx, c.overrun = context.WithCancel(ctx)
	s.handovers.Store(call, c)
	return c, func() { s.handovers.Delete(call); c.overrun() }
}

func (c *correspondent) post(l letter) error {
	l.Call, l.From = c.call, c.Replica
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*pulse)
	defer cancel()
	return c.Store.Publish(ctx, replicaTopic(c.other), data)
}

// next gives the other side's next letter that says something, and false once either side has gone.
func (c *correspondent) next(beat <-chan time.Time) (letter, bool) {
	for missed := 0; missed <= 3; {
		select {
		case l := <-c.inbox:
			if missed = 0; l.Message != nil || l.Result != nil || l.Cancel {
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

func (s *Server) receiveLetter(data []byte) {
	var l letter
	if json.Unmarshal(data, &l) != nil {
		return
	}
	if l.Request != nil {
		c, end := s.correspond(context.Background(), l.Call, l.From)
		go func() {
			defer end()
			c.takeOver(l.Request)
		}()
	} else if found, ok := s.handovers.Load(l.Call); ok {
		select {
		case found.(*correspondent).inbox <- l:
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
	caller := x.req.Caller
	handed := &handedRequest{Message: x.msg.Bytes(), Header: x.req.Header, CallerID: caller.ID, Scopes: caller.Scopes, Token: caller.Token}
	if caller.Claims != nil {
		handed.Claims, _ = protocol.Marshal(caller.Claims) // they were decoded from JSON
	}
	if err := c.post(letter{Request: handed}); err != nil {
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

// takeOver serves a request that another replica has authenticated and admitted.
func (c *correspondent) takeOver(handed *handedRequest) {
	go func() {
		beat := time.NewTicker(pulse)
		defer beat.Stop()
		c.next(beat.C) // all that the other side can say is that it has gone
		c.overrun()
	}()
	x := &exchange{}
	claims, _ := protocol.Decode(handed.Claims)
	x.req.Caller = routes.Caller{ID: handed.CallerID, Scopes: handed.Scopes, Token: handed.Token}
	x.req.Caller.Claims, _ = claims.(map[string]any)
	x.req.Header, x.req.Peer = handed.Header, c
	problem := protocol.ParseMessage(&x.msg, handed.Message, c.settings.Load().limits.Depth)
	if problem == nil {
		problem = x.prepare()
	}
	var result routes.Result
	if problem == nil {
		table := c.Tables.Acquire()
		defer table.Release()
		result, problem = table.Serve(c.ctx, &x.req)
	}
	if problem != nil {
		_ = c.Send(&protocol.Message{ID: x.msg.ID, Error: problem}) // the other side takes silence for a failure too
		return
	}
	answer := &handedResult{Fields: result.Fields.Raw(), Meta: result.Meta.Raw()}
	if result.Pending != nil {
		answer.Questions, answer.State = result.Pending.Questions.Raw(), result.Pending.State
	}
	_ = c.post(letter{Result: answer})
}
