package routes

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream/credentials"
)

// onErrorTimeout is how long on_error steps may run, after the route's own time may be spent.
const onErrorTimeout = 5 * time.Second

// call is one request on one route. Concurrent steps share it.
type call struct {
	table  *Table
	route  *Route
	req    *Request
	params input
	// watcher is nil unless an observer asked to hear of steps.
	watcher Watcher
	// recovered means that the body failed, and on_error had the last word.
	recovered bool
	// refused means that the proxy turned it away, for who made it or when, before the route could answer.
	refused bool
	// loginJar is set while the steps are those of a login.
	loginJar *credentials.Jar
	private  private
	// collected is the size of the outcomes that loops have kept.
	collected atomic.Int64
	progress  progress
}

// run is the state of one line of steps. Concurrent steps each have their own.
type run struct {
	*call
	ctx   context.Context
	scope *expr.Scope
	// last is the latest reply of an upstream, or nil.
	last *reply
	// pages has the address of each HTTP upstream's latest reply, if the route follows links. It is replaced, never changed.
	pages map[string]page
	// random is nil until it is needed, and without a seed.
	random *rand.Rand
	// refusing is true while a retry's state and answers are being checked, when a failure must run no step at all.
	refusing bool
}

// fork gives a run for concurrent steps, which sees the names bound so far.
func (r *run) fork(ctx context.Context) *run {
	fork := &run{call: r.call, ctx: ctx, scope: r.scope.Fork(ctx), last: r.last, pages: r.pages}
	fork.scope.SetRandom(fork)
	return fork
}

func (c *call) answer(ctx context.Context) (result Result, err error) {
	defer recovered(&err)
	c.refused = true
	if problem := c.table.checkAllowed(ctx, c.route, c.req, c.params.name); problem != nil {
		return Result{}, &failure{public: problem}
	}
	if err := c.route.checkRequires(c.params.name, c.req.Client); err != nil {
		return Result{}, err
	}
	// A retry with answers is not a new call. Its state is checked before anything runs.
	if !c.resuming() {
		if err := c.checkRate(ctx); err != nil {
			return Result{}, err
		}
	}
	if err := c.checkParams(); err != nil {
		c.refused = false // anyone would get this answer to these params
		return Result{}, err
	}
	point, err := c.unseal(ctx)
	if err != nil {
		return Result{}, err
	}
	if point != nil && point.Owner != "" && point.Owner != c.table.deps.Replica {
		return Result{Elsewhere: point.Owner}, nil
	}
	c.refused = false
	if c.route.body.constant != nil {
		return c.route.body.constant[c.route.Kind], nil
	}
	if c.route.cache > 0 && point == nil {
		return c.cached(ctx)
	}
	return c.run(ctx, point)
}

// run runs the body, from a checkpoint if there is one.
func (c *call) run(ctx context.Context, point *checkpoint) (Result, error) {
	bounded, cancel := c.table.deps.Clock.WithTimeout(ctx, c.route.timeout)
	defer cancel()
	r := &run{call: c, ctx: bounded, scope: expr.NewScope(bounded)}
	defer r.scope.Release()
	r.scope.SetRandom(r)
	r.bindRequest(&c.route.body.reads)
	result, err := r.finish(r.route.body.run(r, point))
	if err != nil && r.refusing {
		c.refused = true
	}
	if err != nil && ctx.Err() == nil && !r.refusing && !errors.Is(err, errDropped) && len(c.route.body.onError) > 0 {
		c.recovered = true
		return r.recoverFrom(ctx, err)
	}
	return result, err
}

// logName is the route as the log names it: a URI's variables are params, so a resource goes by its template.
func (c *call) logName() zap.Field {
	if c.route.Kind == protocol.Resource {
		return zap.String("route", c.route.Name)
	}
	return zap.String("route", c.params.name)
}

// bindRequest gives values to those of the built-in names that are read.
func (r *run) bindRequest(reads *reads) {
	if reads.params {
		r.scope.Set("params", r.params.value)
	}
	if reads.request {
		r.scope.Set("request", r.req.value(r.params.name))
	}
	if reads.client {
		r.scope.Set("client", clientValue(r.req.Client))
	}
	if reads.caller {
		r.scope.Set("caller", r.req.Caller.value())
	}
}

// finish turns the way that steps ended into a result.
func (r *run) finish(ending error) (Result, error) {
	if waiting, ok := ending.(*suspension); ok { //nolint:errorlint // it is never wrapped
		return Result{Pending: &waiting.Pending}, nil
	}
	given, answered := ending.(*answer) //nolint:errorlint // an answer is never wrapped
	if !answered {
		return Result{}, ending
	}
	return r.route.dress(given, r.params.name)
}

// recoverFrom runs on_error. If those steps give no answer, the failure stands.
func (r *run) recoverFrom(ctx context.Context, err error) (Result, error) {
	cause := r.explain(ctx, err)
	bounded, cancel := r.table.deps.Clock.WithTimeout(ctx, onErrorTimeout)
	defer cancel()
	r.ctx = bounded
	r.scope.SetContext(bounded)
	data, _ := protocol.Decode(cause.public.Data) // no data is nil
	r.scope.Set("error", map[string]any{"code": cause.public.Code, "message": cause.public.Message, "data": data})
	_, ending := r.steps(r.route.body.onError)
	if ending == nil {
		return Result{}, cause
	}
	result, err := r.finish(ending)
	if f := (*failure)(nil); err == nil || errors.As(err, &f) && f.deliberate {
		return result, err
	}
	r.logFailure("on_error failed", r.explain(ctx, err).public)
	return Result{}, cause
}

// LongestCall is how long a call may run, with its on_error steps but not its waits for answers.
func (p *Plan) LongestCall() time.Duration {
	longest := defaultTimeout
	for _, route := range p.Routes {
		longest = max(longest, route.timeout)
	}
	for _, s := range p.services {
		longest = max(longest, s.decl.Timeout)
	}
	return longest + onErrorTimeout
}
