package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// connection is one client on a pair of byte streams.
type connection struct {
	*Server
	out    *protocol.LineWriter
	caller routes.Caller
	// scope names its calls in the registry.
	scope string
	// open ends when the client has no more to say.
	open  context.Context
	tasks sync.WaitGroup
	// work hands a task to one of the idle goroutines, of which there are idle.
	work chan func()
	idle atomic.Int32

	// These belong to the reading goroutine.
	session *session
	// handled is closed once the latest notification's route has run, which later messages wait for.
	handled chan struct{}
}

// ServeStdio serves one client until its input ends or the server drains, and then answers the calls that still run.
// If ctx ends, those are cancelled.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, caller routes.Caller) error {
	open, hangUp := context.WithCancel(ctx)
	defer hangUp()
	c := &connection{Server: s, out: protocol.NewLineWriter(out), caller: caller, scope: rand.Text(), open: open, work: make(chan func())}
	defer context.AfterFunc(ctx, func() {
		s.running.cancelScope(c.scope)
		c.out.Abort(errors.New("the client did not read its answers in time"))
	})()

	// A read from a terminal or a pipe can't be interrupted, so the reader may outlive this call; gate stops it then.
	var gate sync.Mutex
	ended := make(chan error, 1)
	go func() { ended <- c.read(in, &gate) }()
	var err error
	select {
	case err = <-ended:
	case <-s.closing:
	case <-ctx.Done():
	}
	hangUp()
	gate.Lock()
	held := c.session
	gate.Unlock()
	c.tasks.Wait()
	if held != nil {
		_ = s.endSession(ctx, held) // it is in memory, and goes with the process in any case
	}
	return errors.Join(err, c.out.Close())
}

func (c *connection) read(in io.Reader, gate *sync.Mutex) error {
	lines := protocol.NewLineReader(in, 0)
	for {
		limit := c.settings.Load().limits.MessageBytes
		lines.Limit = int(limit)
		line, err := lines.Next()
		gate.Lock()
		switch {
		case c.open.Err() != nil:
			err = io.EOF
		case errors.Is(err, protocol.ErrTooLarge):
			c.refuse(protocol.FindID(line), tooLarge(limit))
			err = nil
		case err == nil:
			c.receive(bytes.TrimPrefix(line, []byte("\uFEFF")))
		}
		gate.Unlock()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading standard input: %w", err)
		}
	}
}

// Send implements routes.Peer.
func (c *connection) Send(m *protocol.Message) error { return c.out.Write(m) }

// send is for messages whose loss nobody could be told of: the writer's error comes out of ServeStdio.
func (c *connection) send(m protocol.Frame) { _ = c.out.Write(m) }

func (c *connection) refuse(id protocol.Raw, problem *protocol.Error) {
	c.send(&protocol.Message{ID: id, Error: problem})
}

func (c *connection) receive(line []byte) {
	x := &exchange{scope: c.scope, silent: c.open.Done()}
	if c.session != nil {
		x.session, _ = c.loadSession(c.open, c.session.id, c.caller.ID, 0) // it is in memory, and never expires
	}
	x.req.Caller, x.req.Peer = c.caller, c
	if protocol.IsBatch(line) {
		c.startBatch(x, line)
		return
	}
	problem := protocol.ParseMessage(&x.msg, line, c.settings.Load().limits.Depth)
	if problem == nil {
		problem = x.prepare()
	}
	if problem == nil {
		problem = c.admit(x)
	}
	switch {
	case problem != nil && (x.msg.ID != nil || x.msg.Method == ""):
		c.refuse(x.msg.ID, problem)
	case problem != nil:
		c.Logger.Warn("refused a notification", zap.Int("code", problem.Code))
	case x.msg.IsResponse() || x.msg.Method == protocol.NoteCancelled:
		_ = c.accept(c.open, x) // an answer that is refused fails the call that asked
	case x.changesSession():
		c.changeSession(x)
	default:
		c.start(x)
	}
}

func (x *exchange) changesSession() bool {
	switch x.msg.Method {
	case protocol.MethodInitialize, protocol.MethodSetLevel, protocol.MethodSubscribe, protocol.MethodUnsubscribe:
		return x.msg.IsRequest() && !x.revision.Modern()
	}
	return false
}

// changeSession answers before the next line is read, since that line depends on the change.
func (c *connection) changeSession(x *exchange) {
	defer c.leave(x)
	response := c.answer(c.open, x)
	c.send(&response)
	if x.opened == nil {
		return
	}
	if c.session != nil {
		_ = c.endSession(c.open, c.session) // a second handshake replaces the first either way
	}
	c.session = x.opened
	if l := c.sessionListener(x.opened, x.req); l != nil {
		c.tasks.Go(func() {
			defer c.unlisten(l)
			c.relay(c.open, l, c, nil, nil, &routes.Request{Caller: c.caller})
		})
	}
}

func (c *connection) startBatch(base *exchange, line []byte) {
	members, problem := c.openBatch(base, line)
	if problem != nil {
		c.refuse(nil, problem)
		return
	}
	c.tasks.Go(func() {
		c.runBatch(members, func(responses protocol.Batch) {
			if len(responses) > 0 {
				c.send(responses)
			}
		})
	})
}

// start runs a request or a notification beside the reader.
func (c *connection) start(x *exchange) {
	ctx, call := c.running.add(c.scope, x.msg.ID)
	after := c.handled
	var handled chan struct{}
	if !x.msg.IsRequest() {
		handled = make(chan struct{})
		c.handled = handled
	}
	c.spawn(func() {
		defer c.leave(x)
		defer c.running.remove(c.scope, call)
		if after != nil {
			<-after
		}
		if handled != nil {
			defer close(handled)
			_ = c.accept(ctx, x) // a notification gets no answer; the call's log line has the code
			return
		}
		c.call(ctx, x)
	})
}

// spawn runs a task on a goroutine that has run one before, if it can: growing a new stack costs a third of a call.
func (c *connection) spawn(task func()) {
	const maxIdle = 64
	select {
	case c.work <- task:
		return
	default:
	}
	c.tasks.Go(func() {
		for task != nil {
			task()
			task = nil
			if c.idle.Add(1) <= maxIdle {
				select {
				case task = <-c.work:
				case <-c.open.Done():
				}
			}
			c.idle.Add(-1)
		}
	})
}

func (c *connection) call(ctx context.Context, x *exchange) {
	running := ctx
	if x.listens() {
		var stop context.CancelFunc
		running, stop = context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(c.open, stop)()
	}
	if response := c.answer(running, x); ctx.Err() == nil && !x.dropped {
		// The call counts while it waits for a slow reader, but not once that reader may have its answer.
		c.out.AwaitRoom()
		c.leave(x)
		c.send(&response)
	}
}
