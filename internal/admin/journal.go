package admin

import (
	"context"
	"slices"
	"sync"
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
	// maxTaskSteps and maxTaskExchanges take their place for a background run, since thousands of those may be open.
	maxTaskSteps, maxTaskExchanges = 32, 16
	maxName                        = 256
)

// How a call ended.
const (
	outcomeOK            = "ok"
	outcomeError         = "error"
	outcomeInputRequired = "input_required"
	// outcomeWorking means that it ended while its task goes on.
	outcomeWorking = "working"
)

// Journal keeps the latest calls that have ended. It is a routes.Observer and an upstream.Observer.
// A call in a sandbox goes to the store instead.
type Journal struct {
	tables *routes.Current
	masker *mask.Masker
	ring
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
	// Background means that this is the run of a task. Otherwise Task is one that the call started or asked about, if any.
	Background bool   `json:"background,omitzero"`
	Task       string `json:"task,omitzero"`
	// Sandbox is the one that it was made in, and Stub the index of the stub that answered it.
	Sandbox string `json:"sandbox,omitzero"`
	Stub    *int   `json:"stub,omitzero"`
}

// entry is one call. It holds nothing of the request or the table, and does not change once it has ended.
type entry struct {
	callSummary
	callerID string
	// bytes is about what it holds, once it has ended.
	bytes int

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

// bounds gives how many steps and exchanges are kept.
func (e *entry) bounds() (steps, exchanges int) {
	if e.Background {
		return maxTaskSteps, maxTaskExchanges
	}
	return maxSteps, maxExchanges
}

type stepRun struct {
	info     *engine.StepInfo
	at, took time.Duration
	outcome  engine.StepOutcome
}

type entryKey struct{}

// Begin implements routes.Observer.
func (j *Journal) Begin(ctx context.Context, route *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	e := &entry{callSummary: callSummary{Time: time.Now(), Caller: req.Caller.Name(), Route: name, Task: req.Task, Background: req.Task != ""}, callerID: req.Caller.ID}
	e.steps, req.Watcher = e.firstStep[:0], e
	if route != nil {
		e.Kind, e.Mocked = route.Kind, route.Mocked
	}
	if req.SandboxName != "" && (route == nil || route.Sandboxed()) {
		e.Sandbox = req.SandboxName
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
	if e.Mocked || e.Sandbox != "" || table.Config.Admin.Capture || route == nil && table.Mocks().All() {
		e.captured = newCaptured(req)
	}
	if route != nil && route.CallsUpstream() {
		ctx = context.WithValue(ctx, entryKey{}, e)
	}
	return ctx, func(result routes.Result, problem *protocol.Error) { j.end(e, req, &result, problem) }
}

func (j *Journal) end(e *entry, req *routes.Request, result *routes.Result, problem *protocol.Error) {
	e.Took, e.Code = e.elapsed(), engine.Code(*result, problem)
	if !e.Background {
		e.Task = result.FollowedTask()
	}
	switch status := result.TaskStatus; {
	case result.Pending != nil || e.Background && status == engine.TaskInputRequired:
		e.Outcome = outcomeInputRequired
	case status != "" && !status.Ended():
		e.Outcome, e.Code = outcomeWorking, 0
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
	if inv := result.Invocation; inv != nil && inv.Sandbox != nil {
		e.Stub = inv.Stub.Load()
	}
	// A call that its sandbox could not take, as with the store down, is kept here.
	if e.Sandbox != "" && j.addToSandbox(e, result) {
		return
	}
	e.bytes = e.size()
	j.add(e, int(j.tables.Peek().Config.Server.Limits.JournalMemory()))
}

func (e *entry) size() int {
	const entryBytes, stepBytes, exchangeBytes = 512, 48, 512
	n := entryBytes + cap(e.steps)*stepBytes + len(e.exchanges)*exchangeBytes
	if e.captured != nil {
		for _, b := range e.captured.bodies(e.exchanges) {
			n += cap(b.data)
		}
	}
	return n
}

// Stepped implements engine.Watcher.
func (e *entry) Stepped(info *engine.StepInfo, start time.Time, outcome engine.StepOutcome) {
	at, took := start.Sub(e.Time), time.Since(start)
	limit, _ := e.bounds()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Background && info.Depth == 0 {
		// A step that waited is timed from when the task woke, though it began when the one before it ended.
		at, took = e.lastTopLevelEnd(), at+took-e.lastTopLevelEnd()
	}
	switch {
	case e.ended:
	case len(e.steps) >= limit && info.Depth > 0:
		e.omitted++
	default:
		e.steps = append(e.steps, stepRun{info, at, took, outcome})
	}
}

// lastTopLevelEnd gives when the latest top-level step ended, or zero. It needs the lock.
func (e *entry) lastTopLevelEnd() time.Duration {
	for _, s := range slices.Backward(e.steps) {
		if s.info.Depth == 0 {
			return s.at + s.took
		}
	}
	return 0
}
