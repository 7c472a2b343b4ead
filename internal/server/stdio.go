package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/subscriptions"
	"mcpproxy/routes"
)

// stdioConn is one client on a pair of byte streams.
type stdioConn struct {
	*dispatcher
	out    *protocol.LineWriter
	caller routes.Caller
	// scope names its calls among the runningCalls.
	scope string
	// open ends when the client has no more to say.
	open  context.Context
	tasks sync.WaitGroup
	// work hands a task to a goroutine that has finished another, and idle counts those that wait for one.
	work chan func()
	idle atomic.Int32

	// receiving is held while a line is handled, and guards the rest.
	receiving sync.Mutex
	session   *session
	// onClient is Options.OnStdioClient until that has been called, and then nil.
	onClient func(context.Context, protocol.Client)
	// handled is closed once the latest notification's route has run, which later messages wait for.
	handled chan struct{}
}

// ServeStdio serves one client until its input ends or the server drains, and then answers the calls that still run.
// If ctx ends, those are cancelled.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, caller routes.Caller) error {
	open, closeInput := context.WithCancel(ctx)
	defer closeInput()
	c := &stdioConn{dispatcher: &s.dispatcher, out: protocol.NewLineWriter(out), caller: caller, scope: rand.Text(), open: open, work: make(chan func()), onClient: s.opts.OnStdioClient}
	defer context.AfterFunc(ctx, func() {
		s.running.cancelScope(c.scope)
		c.out.Abort(errors.New("the client did not read its answers in time"))
	})()

	// A read from a terminal or a pipe can't be interrupted, so the reader may outlive this call.
	// It handles no line once open has ended.
	ended := make(chan error, 1)
	go func() { ended <- c.read(in) }()
	var err error
	select {
	case err = <-ended:
	case <-s.closing:
	case <-ctx.Done():
	}
	closeInput()
	c.receiving.Lock()
	last := c.session
	c.receiving.Unlock()
	c.tasks.Wait()
	if last != nil {
		_ = s.sessions.end(ctx, last) // it is in memory, and goes with the process in any case
	}
	return errors.Join(err, c.out.Close())
}

func (c *stdioConn) read(in io.Reader) error {
	lines := protocol.NewLineReader(in, 0)
	for {
		limit := c.live.settings().limits.MessageBytes
		lines.Limit = int(limit)
		line, err := lines.Next()
		var memory *budget.Account
		if err == nil {
			memory, err = c.openAccount(len(line))
		}
		noMemory, _ := errors.AsType[*budget.Error](err)
		c.receiving.Lock()
		switch {
		case c.open.Err() != nil:
			memory.Close()
			err = io.EOF
		case noMemory != nil:
			c.refuse(protocol.FindID(line), c.refuseForMemory(noMemory))
			err = nil
		case errors.Is(err, protocol.ErrTooLarge):
			c.refuse(protocol.FindID(line), tooLarge(limit))
			err = nil
		case err == nil:
			c.receive(bytes.TrimPrefix(line, []byte("\uFEFF")), memory)
		}
		c.receiving.Unlock()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading standard input: %w", err)
		}
	}
}

// openAccount gives an account that is charged for a line. While it waits no more is read, which holds the client back.
func (c *stdioConn) openAccount(size int) (*budget.Account, error) {
	memory := c.memory.Open(c.caller.ID)
	if err := memory.Charge(c.open, size); err != nil {
		memory.Close()
		return nil, err
	}
	return memory, nil
}

// Send implements routes.Peer.
func (c *stdioConn) Send(m *protocol.Message) error { return c.out.Enqueue(m) }

// send is for messages whose loss nobody could be told of: the writer's error comes out of ServeStdio.
func (c *stdioConn) send(m protocol.Frame) { _ = c.out.Enqueue(m) }

func (c *stdioConn) refuse(id protocol.Raw, problem *protocol.Error) {
	c.send(&protocol.Message{ID: id, Error: problem})
}

// receive handles a line, and closes the account that it is charged to once it has been answered.
func (c *stdioConn) receive(line []byte, memory *budget.Account) {
	x := &exchange{scope: c.scope, inputClosed: c.open.Done(), memory: memory}
	if c.session != nil {
		x.session, _ = c.sessions.load(c.open, c.session.id, c.caller.ID, 0) // it is in memory, and never expires
	}
	x.req.Caller, x.req.Peer = c.caller, c
	if protocol.IsBatch(line) {
		c.startBatch(x, line)
		return
	}
	problem := c.parseAndAdmit(x, line, c.live.settings().limits.Depth)
	if c.onClient != nil && problem == nil && x.msg.IsRequest() && x.msg.Method != protocol.MethodPing {
		c.reportCapabilities(x)
	}
	switch {
	case problem != nil && (x.msg.ID != nil || x.msg.Method == ""):
		c.refuse(x.msg.ID, problem)
	case problem != nil:
		c.log.Warn("refused a notification", zap.Int("code", problem.Code))
	case x.msg.IsResponse() || x.msg.Method == protocol.NoteCancelled:
		_ = c.accept(c.open, x) // an answer that is refused fails the call that asked
	case x.msg.IsRequest() && !x.revision.Modern() && slices.Contains(sessionMethods, x.msg.Method):
		c.changeSession(x)
	default:
		c.start(x)
		return
	}
	memory.Close()
}

// reportCapabilities passes on what the client declares in its first request.
func (c *stdioConn) reportCapabilities(x *exchange) {
	if c.onClient == nil {
		return
	}
	client := x.req.Client
	if x.msg.Method == protocol.MethodInitialize && !x.revision.Modern() {
		client.Capabilities = agreedRevision(x.msg.Params).ClientCapabilities(x.msg.Params.Object("capabilities")).Raw()
	}
	c.onClient(c.open, client)
	c.onClient = nil
}

// sessionMethods are the legacy requests that open or change a session.
var sessionMethods = []string{protocol.MethodInitialize, protocol.MethodSetLevel, protocol.MethodSubscribe, protocol.MethodUnsubscribe}

// changeSession answers before the next line is read, since that line depends on the change.
func (c *stdioConn) changeSession(x *exchange) {
	defer c.leave(x)
	response := c.respond(c.open, x)
	c.send(&response)
	if x.opened == nil {
		return
	}
	if c.session != nil {
		_ = c.sessions.end(c.open, c.session) // a second handshake replaces the first either way
	}
	c.session = x.opened
	if stream, problem := c.openSessionStream(x.opened, x.req); problem == nil {
		c.tasks.Go(func() { c.relaySession(stream, x.opened.id) })
	}
}

// relaySession relays a session's stream. A client can't open another, so one that fell behind is replaced.
func (c *stdioConn) relaySession(stream *subscriptions.Stream, id string) {
	req := routes.Request{Caller: c.caller}
	for stream != nil {
		c.relay(c.open, stream, &req, c, nil, &session{id: id, caller: c.caller.ID})
		c.streams.Close(stream)
		if !stream.FellBehind.Load() {
			return
		}
		session, err := c.sessions.load(c.open, id, c.caller.ID, 0)
		if err != nil {
			return
		}
		stream, _ = c.openSessionStream(session, req) // its own place has just come free
	}
}

func (c *stdioConn) startBatch(base *exchange, line []byte) {
	members, problem := c.openBatch(base, line)
	if problem != nil {
		c.refuse(nil, problem)
		base.memory.Close()
		return
	}
	c.reportCapabilities(base)
	c.tasks.Go(func() {
		defer base.memory.Close()
		c.runBatch(members, func(responses protocol.Batch) {
			if len(responses) > 0 {
				c.send(responses)
			}
		})
	})
}

// start runs a request or a notification beside the reader.
func (c *stdioConn) start(x *exchange) {
	ctx, call := c.running.add(c.scope, x.msg.ID)
	after := c.handled
	var handled chan struct{}
	if !x.msg.IsRequest() {
		handled = make(chan struct{})
		c.handled = handled
	}
	c.spawn(func() {
		defer x.memory.Close()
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

// spawn runs a task on a goroutine that has run one before, if it can. Growing a new stack for each call makes
// the stdio workload of bench/ a third slower.
func (c *stdioConn) spawn(task func()) {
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

func (c *stdioConn) call(ctx context.Context, x *exchange) {
	running := ctx
	if x.listens() {
		var stop context.CancelFunc
		running, stop = context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(c.open, stop)()
	}
	response := c.respond(running, x)
	if ctx.Err() == nil && !x.dropped {
		// The call counts while it waits for a slow reader, but not once that reader may have its answer.
		c.out.AwaitRoom()
		c.leave(x)
		c.send(&response)
	}
}
