package admin

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

const (
	maxCalls = 1000
	// maxSteps and maxExchanges are for each call. Its top-level steps are kept beyond maxSteps.
	maxSteps, maxExchanges = 100, 50
	maxName                = 256
)

// How a call ended.
const (
	outcomeOK            = "ok"
	outcomeError         = "error"
	outcomeInputRequired = "input_required"
)

// Journal keeps the latest calls that have ended. It is a routes.Observer and an upstream.Observer.
// Calls share nothing but a counter: each takes the next slot of a ring.
type Journal struct {
	tables *routes.Current
	masker *mask.Masker
	// last is the id of the newest entry, and cleared what it was at the latest clear.
	last, cleared atomic.Uint64
	slots         [maxCalls]atomic.Pointer[entry]
}

// NewJournal makes an empty journal, which obeys admin.capture in the table being served.
func NewJournal(tables *routes.Current, masker *mask.Masker) *Journal {
	return &Journal{tables: tables, masker: masker}
}

// callSummary is what is kept of every call.
type callSummary struct {
	ID      uint64        `json:"id"`
	Time    time.Time     `json:"time"`
	Kind    protocol.Kind `json:"kind,omitzero"`
	Route   string        `json:"route"`
	Caller  string        `json:"caller"`
	Outcome string        `json:"outcome"`
	Code    int           `json:"code,omitzero"`
	Took    milliseconds  `json:"took_ms"`
	Mocked  bool          `json:"mocked,omitzero"`
}

// entry is one call. It holds nothing of the request or the table, and does not change once it has ended.
type entry struct {
	callSummary

	mu        sync.Mutex // guards all below, since steps run concurrently and a cache fill may outlive its call
	ended     bool
	omitted   int32
	steps     []stepRun
	exchanges []*exchange
	// captured is nil unless bodies are kept.
	captured *captured
	// firstStep spares the commonest call an allocation.
	firstStep [1]stepRun
}

func (e *entry) elapsed() milliseconds { return milliseconds(time.Since(e.Time)) }

type stepRun struct {
	info     *engine.StepInfo
	at, took time.Duration
	outcome  engine.StepOutcome
}

type entryKey struct{}

// Begin implements routes.Observer.
func (j *Journal) Begin(ctx context.Context, route *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	e := &entry{callSummary: callSummary{Time: time.Now(), Caller: req.Caller.Name(), Route: name}}
	e.steps, req.Watcher = e.firstStep[:0], e
	if route != nil {
		e.Kind, e.Mocked = route.Kind, route.Mocked
	}
	switch {
	case req.Method != protocol.MethodReadResource:
	case route != nil: // a URI's variables are params, so a resource goes by its template
		e.Route = route.Name
	default:
		e.Route = req.Method
	}
	if len(e.Route) > maxName {
		e.Route = protocol.Shorten(j.masker.Text(e.Route), maxName)
	}
	table := j.tables.Peek()
	if e.Mocked || table.Config.Admin.Capture || route == nil && table.Mocks().All() {
		e.captured = newCaptured(req)
	}
	if route != nil && route.CallsUpstream() {
		ctx = context.WithValue(ctx, entryKey{}, e)
	}
	return ctx, func(result routes.Result, problem *protocol.Error) { j.end(e, req, &result, problem) }
}

func (j *Journal) end(e *entry, req *routes.Request, result *routes.Result, problem *protocol.Error) {
	e.Took, e.Code = e.elapsed(), engine.Code(*result, problem)
	switch {
	case result.Pending != nil:
		e.Outcome = outcomeInputRequired
	case problem != nil || result.Failure != nil || e.Kind == protocol.Tool && result.Fields.True("isError"):
		e.Outcome = outcomeError
	default:
		e.Outcome = outcomeOK
	}
	e.mu.Lock()
	e.ended = true
	e.mu.Unlock()
	if e.captured != nil {
		e.captured.finish(j.masker, req, result, problem, e.exchanges)
	}
	e.ID = j.last.Add(1)
	j.slots[e.ID%maxCalls].Store(e)
}

// Stepped implements engine.Watcher.
func (e *entry) Stepped(info *engine.StepInfo, start time.Time, outcome engine.StepOutcome) {
	took := time.Since(start)
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.ended:
	case len(e.steps) >= maxSteps && info.Depth > 0:
		e.omitted++
	default:
		e.steps = append(e.steps, stepRun{info, start.Sub(e.Time), took, outcome})
	}
}

// clear forgets the calls that have ended.
func (j *Journal) clear() {
	last := j.last.Load()
	j.cleared.Store(last)
	for i := range j.slots {
		if e := j.slots[i].Load(); e != nil && e.ID <= last {
			j.slots[i].CompareAndSwap(e, nil)
		}
	}
}

// find gives nil for a call that has been cleared or pushed out.
func (j *Journal) find(id uint64) *entry {
	if e := j.slots[id%maxCalls].Load(); e != nil && e.ID == id && id > j.cleared.Load() {
		return e
	}
	return nil
}
