package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// A Call's State says how the call goes on: with a modern server's own state, as the parked call of this name, or by following a task.
const (
	statePassed = "s:"
	stateParked = "p:"
	stateTask   = "t:"
)

func errCannotAsk() *upstream.Error {
	return upstream.BadReply(0, "has a question for the client, which is relayed only from the last step of a tool, prompt or resource", nil)
}

// wantsToAsk reports whether a modern server refused a call because it could not put its questions.
func wantsToAsk(refusal *protocol.Error) bool {
	if refusal.Code != protocol.CodeMissingCapability {
		return false
	}
	data, _ := protocol.ParseObject(refusal.Data)
	return protocol.Client{Capabilities: data.Get("requiredCapabilities")}.Askable()
}

// pending reads a modern server's input_required result.
func (r *request) pending() (*upstream.Result, error) {
	pending := &protocol.Pending{Questions: r.Reply.Result.Object("inputRequests"), State: statePassed + r.Reply.Result.Text(protocol.ParamState)}
	onlyState := len(pending.Questions) == 0 && pending.State != statePassed && protocol.NameField(r.call.Method) != ""
	if !r.call.RelayQuestions && !onlyState {
		return nil, errCannotAsk()
	}
	if err := checkQuestions(r.call, pending.Questions); err != nil {
		return nil, err
	}
	return &upstream.Result{Pending: pending}, nil
}

// checkQuestions says why a call's client can't be asked these.
func checkQuestions(call *upstream.Call, questions protocol.Object) error {
	for _, m := range questions {
		question := protocol.ParseQuestion(m.Value)
		if question.Capability() == "" {
			return upstream.BadReply(0, "asked a kind of question that is not known", nil)
		}
		if lacking := call.Client.Lacks(question); lacking != "" {
			return protocol.MissingCapabilities("The upstream", []string{lacking})
		}
	}
	return nil
}

// refusalIn gives the error that ends a call whose client refused a question. A modern server could only be told by leaving the answer out,
// and would ask again.
func refusalIn(call *upstream.Call) error {
	answers, _ := protocol.ParseObject(call.Answers)
	for _, m := range answers {
		if refusal := protocol.ErrorFromAnswer(m.Value); refusal != nil {
			return protocol.Errorf(protocol.CodeFailed, "The client refused the question %q: %s", m.Name, protocol.Shorten(refusal.Message, 500))
		}
	}
	return nil
}

const (
	maxParked         = 4096
	defaultAnswerWait = 10 * time.Minute
)

// relayedCall is a call to a legacy server that may ask questions. It runs on a goroutine of its own, so that it can
// stay open, parked, while the caller goes away to get the answers. One caller at a time reads its events.
type relayedCall struct {
	client *Client
	method string
	ctx    context.Context
	cancel context.CancelCauseFunc
	events chan event
	// ended is closed once failure, which may be nil, is set.
	ended   chan struct{}
	failure error
	// question is the one that waits for its answer, and questions counts those asked so far.
	question  event
	questions int
	expiry    *time.Timer
	// parkedFor is the caller whose share it takes while it is parked.
	parkedFor string
}

// event is a notification, a question or the end of the call.
type event struct {
	message protocol.Message
	// asker is set for a question, to the request during which it came.
	asker  *request
	ended  bool
	result *upstream.Result
	err    error
}

// parkedCalls has the calls that wait for a retry with answers.
type parkedCalls struct {
	mu      sync.Mutex
	byName  map[string]*relayedCall
	counted budget.Counter
}

// add gives the name under which it parked a call, and the function that ends that call. They are zero if there is no room.
func (p *parkedCalls) add(r *relayedCall, caller string, answerWait time.Duration) (name string, abandon func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.counted.Acquire(caller, maxParked) {
		return "", nil
	}
	name, r.parkedFor = rand.Text(), caller
	abandon = func() {
		if r := p.remove(name); r != nil {
			r.cancel(nil)
		}
	}
	p.byName[name], r.expiry = r, time.AfterFunc(answerWait, abandon)
	return name, abandon
}

// remove gives the call that it removed, or nil if none is parked under that name.
func (p *parkedCalls) remove(name string) *relayedCall {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.byName[name]
	delete(p.byName, name)
	if r != nil {
		r.expiry.Stop()
		p.counted.Release(r.parkedFor)
	}
	return r
}

// relay makes a call whose caller can be asked, or resumes it with the answers.
func (c *Client) relay(ctx context.Context, call *upstream.Call) (*upstream.Result, error) {
	if name, parked := strings.CutPrefix(call.State, stateParked); parked {
		r := c.parked.remove(name)
		if r == nil {
			return nil, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: requestState: the call that asked has ended; make it again without it")
		}
		return wait.Within(ctx, c.timeoutOf(r.method), func(ctx context.Context) (*upstream.Result, error) { return r.resume(ctx, call) })
	}
	if err := refusalIn(call); err != nil {
		return nil, err
	}
	if c.era.get() == eraModern || !call.Client.Askable() {
		return c.sendWithRetries(ctx, call, true)
	}
	r := &relayedCall{client: c, method: call.Method, events: make(chan event), ended: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancelCause(budget.With(c.ctx, budget.From(ctx)))
	inner := *call
	inner.Listener = r
	// If the client is closed, nothing starts and await says so.
	c.spawn(func() {
		result, err := c.sendWithRetries(r.ctx, &inner, true)
		r.failure = err
		close(r.ended)
		_ = r.emit(event{ended: true, result: result, err: err}) // it fails only if nobody waits for the result
	})
	return wait.Within(ctx, c.timeoutOf(r.method), func(ctx context.Context) (*upstream.Result, error) { return r.await(ctx, call) })
}

// emit hands an event to await. It blocks while the call is parked.
func (r *relayedCall) emit(e event) error {
	select {
	case r.events <- e:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

// Notified implements upstream.Listener.
func (r *relayedCall) Notified(method string, params, meta protocol.Object) error {
	return r.emit(event{message: protocol.Message{Method: method, Params: params, Meta: meta}})
}

// await passes notifications to the present caller, until the call ends or the server asks a question.
func (r *relayedCall) await(ctx context.Context, call *upstream.Call) (*upstream.Result, error) {
	for {
		var e event
		select {
		case e = <-r.events:
		case <-ctx.Done():
			e.err = ctx.Err()
		case <-r.client.ctx.Done():
			e.err = upstream.Closed()
		}
		switch {
		case e.asker != nil:
			r.question = e
			r.questions++
			return r.park(call)
		case !e.ended && e.err == nil && call.Listener != nil:
			e.err = call.Listener.Notified(e.message.Method, e.message.Params, e.message.Meta)
		}
		if e.ended || e.err != nil {
			r.cancel(e.err)
			return r.outcome(ctx, e)
		}
	}
}

// outcome gives how the call ended for the present caller, once it has been cancelled.
func (r *relayedCall) outcome(ctx context.Context, e event) (*upstream.Result, error) {
	const grace = time.Second
	switch {
	case errors.Is(e.err, context.DeadlineExceeded) && wait.ClosedWithin(r.ended, grace) && budget.Refused(r.failure):
		return nil, r.failure
	case e.result != nil && budget.From(ctx) != budget.From(r.ctx): // which was that of the request before a question
		if err := budget.Charge(ctx, e.result.Fields.Size()); err != nil {
			return nil, err
		}
	}
	return e.result, e.err
}

// questionKey names the present question, in a pending result and in its answers.
func (r *relayedCall) questionKey() string { return "question" + strconv.Itoa(r.questions) }

// park leaves the call waiting, and gives its question as a pending result.
func (r *relayedCall) park(call *upstream.Call) (*upstream.Result, error) {
	r.question.asker.Ticket.SetParked(true)
	asked := &r.question.message
	question := protocol.Question{Method: asked.Method, Params: protocol.JoinMeta(asked.Params, protocol.EndToEnd(asked.Meta))}
	questions := protocol.Object{{Name: r.questionKey(), Value: question.Raw()}}
	name, abandon := r.client.parked.add(r, call.Owner.Caller, cmp.Or(call.AnswerTimeout, defaultAnswerWait))
	if name == "" {
		r.cancel(nil)
		return nil, upstream.Unavailable("has too many calls waiting for answers to hold another for this caller", nil)
	}
	return &upstream.Result{Pending: &protocol.Pending{Questions: questions, State: stateParked + name, Abandon: abandon}}, nil
}

// resume sends the server its answer. If the retry has none, the call is parked again.
func (r *relayedCall) resume(ctx context.Context, call *upstream.Call) (*upstream.Result, error) {
	answers, _ := protocol.ParseObject(call.Answers)
	answer := answers.Get(r.questionKey())
	result, err := protocol.ParseObject(answer)
	if answer == nil || err != nil {
		return r.park(call)
	}
	r.question.asker.Ticket.SetParked(false)
	s := r.question.asker.session
	x := s.newExchange()
	x.Message = protocol.Message{ID: r.question.message.ID, Result: result, Error: protocol.ErrorFromAnswer(answer)}
	if call.Header != nil {
		x.Header = call.Header // its token may have been renewed meanwhile
	}
	// If the server has given up on its question, the call's own end says so.
	if err := s.conn.RoundTrip(ctx, x); err != nil {
		r.client.log.Warn("could not pass an answer to the upstream", zap.Error(err))
	}
	return r.await(ctx, call)
}
