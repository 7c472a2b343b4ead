package upstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// A Call's State says how the call goes on: with a modern server's own state, or as the parked call of this name.
const (
	statePassed = "s:"
	stateParked = "p:"
)

const (
	maxParked       = 4096
	defaultPatience = 10 * time.Minute
)

// conversation is a call to a legacy server that may ask questions. It runs on a goroutine of its own, so that it
// can stay open while the caller goes away to get the answers. Whoever takes it from the lot has it alone.
type conversation struct {
	cancel context.CancelFunc
	events chan event
	// asked is the question that waits for its answer, and key its name in Pending.
	asked  event
	key    string
	rounds int
	expiry *time.Timer
}

// event is a notification, a question or the end of the call.
type event struct {
	message protocol.Message
	// session is set for a question, and takes the answer.
	session *session
	// turn is the asking call's, if it has one.
	turn   *turn
	ended  bool
	result *Result
	err    error
}

// lot has the conversations that wait for a retry.
type lot struct {
	mu     sync.Mutex
	parked map[string]*conversation
}

func (l *lot) take(name string) *conversation {
	l.mu.Lock()
	defer l.mu.Unlock()
	v := l.parked[name]
	delete(l.parked, name)
	if v != nil {
		v.expiry.Stop()
	}
	return v
}

// park gives nil if there is no room.
func (l *lot) park(v *conversation, patience time.Duration) *protocol.Pending {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.parked) >= maxParked {
		return nil
	}
	if l.parked == nil {
		l.parked = map[string]*conversation{}
	}
	name := rand.Text()
	abandon := func() {
		if v := l.take(name); v != nil {
			v.cancel()
		}
	}
	l.parked[name], v.expiry = v, time.AfterFunc(cmp.Or(patience, defaultPatience), abandon)
	question := protocol.Question{Method: v.asked.message.Method, Params: v.asked.message.Params}
	return &protocol.Pending{Questions: protocol.Object{{Name: v.key, Value: question.Raw()}}, State: stateParked + name, Abandon: abandon}
}

// relay makes a call whose caller can be asked, or takes it up again with the answers.
func (c *mcpClient) relay(ctx context.Context, call *Call) (*Result, error) {
	if name, parked := strings.CutPrefix(call.State, stateParked); parked {
		v := c.lot.take(name)
		if v == nil {
			return nil, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: requestState: the call that asked has ended; make it again without it")
		}
		return within(ctx, c.timeout(), func(ctx context.Context) (*Result, error) { return c.resume(ctx, v, call) })
	}
	if err := call.refusal(); err != nil {
		return nil, err
	}
	if c.era.get() == eraModern || !call.Client.Askable() {
		return c.persist(ctx, call, true)
	}
	running, cancel := context.WithCancel(c.ctx)
	v := &conversation{cancel: cancel, events: make(chan event)}
	inner := *call
	inner.Listener, inner.relay = &teller{running, v.events}, &teller{running, v.events}
	started := c.spawn(func() {
		result, err := c.persist(running, &inner, true)
		_ = inner.relay.tell(event{ended: true, result: result, err: err}) // nobody is left to tell otherwise
	})
	if !started {
		cancel()
		return nil, errClosed()
	}
	return within(ctx, c.timeout(), func(ctx context.Context) (*Result, error) { return c.attend(ctx, v, call) })
}

// attend passes a conversation's notifications to the present caller, until it ends or asks.
func (c *mcpClient) attend(ctx context.Context, v *conversation, call *Call) (*Result, error) {
	for {
		var e event
		select {
		case e = <-v.events:
		case <-ctx.Done():
			e = event{ended: true, err: ctx.Err()}
		case <-c.ctx.Done():
			e = event{ended: true, err: errClosed()}
		}
		switch {
		case e.session != nil:
			v.rounds++
			v.asked, v.key = e, "question"+strconv.Itoa(v.rounds)
			return c.suspend(v, call)
		case !e.ended && call.Listener != nil:
			e.err = call.Listener.Notified(e.message.Method, e.message.Params, e.message.Meta)
		}
		if e.ended || e.err != nil {
			v.cancel()
			return e.result, e.err
		}
	}
}

func (c *mcpClient) suspend(v *conversation, call *Call) (*Result, error) {
	v.asked.turn.park(true)
	pending := c.lot.park(v, call.Patience)
	if pending == nil {
		v.cancel()
		return nil, unavailable("has too many calls waiting for answers", nil)
	}
	return &Result{Pending: pending}, nil
}

func (c *mcpClient) resume(ctx context.Context, v *conversation, call *Call) (*Result, error) {
	answers, _ := protocol.ParseObject(call.Answers)
	result, err := protocol.ParseObject(answers.Get(v.key))
	if answers.Get(v.key) == nil || err != nil {
		return c.suspend(v, call)
	}
	v.asked.turn.park(false)
	x := v.asked.session.exchange()
	x.message = protocol.Message{ID: v.asked.message.ID, Result: result, Error: protocol.RefusalOf(answers.Get(v.key))}
	if call.Header != nil {
		x.header = call.Header // its token may have been renewed meanwhile
	}
	// If the server has given up on its question, the call's own end says so.
	if err := v.asked.session.conn.roundTrip(ctx, x); err != nil {
		c.log.Warn("could not pass an answer to the upstream", zap.Error(err))
	}
	return c.attend(ctx, v, call)
}

// teller is how a conversation's own goroutine reaches whoever attends it. It waits while the call is parked.
type teller struct {
	ctx    context.Context
	events chan<- event
}

func (t *teller) tell(e event) error {
	select {
	case t.events <- e:
		return nil
	case <-t.ctx.Done():
		return t.ctx.Err()
	}
}

func (t *teller) Notified(method string, params, meta protocol.Object) error {
	return t.tell(event{message: protocol.Message{Method: method, Params: params, Meta: meta}})
}
