package admin

import (
	"context"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

// The bounds of the journal.
const (
	maxCalls = 1000
	// maxSteps and maxExchanges are for each call. Its top-level steps are kept beyond maxSteps.
	maxSteps, maxExchanges = 100, 50
	maxName                = 256
)

// How a call ended.
const (
	outcomeOK    = "ok"
	outcomeError = "error"
	outcomeAsked = "input_required"
)

// Journal keeps the latest calls that have ended. It is a routes.Observer and an upstream.Observer.
// Calls share nothing but a counter: each takes the next slot of a ring.
type Journal struct {
	tables *routes.Current
	masker *mask.Masker
	// last is the id of the newest entry, and cleared what it was at the latest Clear.
	last, cleared atomic.Uint64
	slots         [maxCalls]atomic.Pointer[entry]
}

// NewJournal makes an empty journal, which obeys admin.capture in the table being served.
func NewJournal(tables *routes.Current, masker *mask.Masker) *Journal {
	return &Journal{tables: tables, masker: masker}
}

// entry is one call. It holds nothing of the request or the table, and does not change once it has ended.
type entry struct {
	id                     uint64
	start                  time.Time
	took                   time.Duration
	kind                   protocol.Kind
	route, caller, outcome string
	code                   int
	mocked                 bool

	mu        sync.Mutex // guards all below, since steps run side by side and a cache fill may outlive its call
	ended     bool
	omitted   int32
	steps     []stepRun
	exchanges []*exchange
	// captured is nil unless bodies are kept.
	captured *captured
	// firstStep spares the commonest call an allocation.
	firstStep [1]stepRun
}

type stepRun struct {
	info     *engine.StepInfo
	at, took time.Duration
	outcome  engine.StepOutcome
}

type entryKey struct{}

// Begin implements routes.Observer.
func (j *Journal) Begin(ctx context.Context, route *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	e := &entry{start: time.Now(), caller: req.Caller.Name(), route: name}
	e.steps, req.Watcher = e.firstStep[:0], e
	if route != nil {
		e.kind, e.mocked = route.Kind, route.Mocked
	}
	switch {
	case req.Method != protocol.MethodReadResource:
	case route != nil: // a URI's variables are params, so a resource goes by its template
		e.route = route.Name
	default:
		e.route = req.Method
	}
	if len(e.route) > maxName {
		masked := j.masker.Text(e.route)
		e.route = strings.Clone(masked[:min(len(masked), maxName)])
	}
	if table := j.tables.Peek(); e.mocked || table.Config.Admin.Capture || route == nil && table.Mocks().All() {
		e.captured = newCaptured(req)
	}
	if route != nil && route.CallsUpstream() {
		ctx = context.WithValue(ctx, entryKey{}, e)
	}
	return ctx, func(result routes.Result, problem *protocol.Error) { j.end(e, req, &result, problem) }
}

func (j *Journal) end(e *entry, req *routes.Request, result *routes.Result, problem *protocol.Error) {
	e.took, e.code = time.Since(e.start), engine.Code(*result, problem)
	switch {
	case result.Pending != nil:
		e.outcome = outcomeAsked
	case problem != nil || result.Failure != nil || e.kind == protocol.Tool && result.Fields.True("isError"):
		e.outcome = outcomeError
	default:
		e.outcome = outcomeOK
	}
	e.mu.Lock()
	e.ended = true
	e.mu.Unlock()
	if e.captured != nil {
		e.captured.finish(j.masker, req, result, problem, e.exchanges)
	}
	e.id = j.last.Add(1)
	j.slots[e.id%maxCalls].Store(e)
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
		e.steps = append(e.steps, stepRun{info, start.Sub(e.start), took, outcome})
	}
}

// Clear forgets the calls that have ended.
func (j *Journal) Clear() {
	last := j.last.Load()
	j.cleared.Store(last)
	for i := range j.slots {
		if e := j.slots[i].Load(); e != nil && e.id <= last {
			j.slots[i].CompareAndSwap(e, nil)
		}
	}
}

// find gives the entry with an id, or nil.
func (j *Journal) find(id uint64) *entry {
	if e := j.slots[id%maxCalls].Load(); e != nil && e.id == id && id > j.cleared.Load() {
		return e
	}
	return nil
}

// newestFirst gives the entries whose ids are above after.
func (j *Journal) newestFirst(after uint64) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		last := j.last.Load()
		for id := last; id > after && last-id < maxCalls; id-- {
			if e := j.find(id); e != nil && !yield(e) {
				return
			}
		}
	}
}
