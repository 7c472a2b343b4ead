// Package record writes what a proxy serves as a config that gives the same answers with no upstream.
package record

import (
	"context"
	"slices"
	"sync"

	"go.uber.org/zap"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

// defaultMaxBytes leaves room for the lists within the largest file that the loader reads.
const defaultMaxBytes = 32 << 20

// Options is how to record.
type Options struct {
	Path string
	// Force allows replacing a file that is already there.
	Force bool
	// MaxBytes bounds the text of the recorded calls. Default: 32 MiB.
	MaxBytes int
	Masker   *mask.Masker
	Logger   *zap.Logger
}

// Recorder is a routes.Observer and an upstream.Observer that keeps a file up to date.
type Recorder struct {
	opts Options
	// changed wakes the writer, and stop ends it.
	changed, stop chan struct{}
	writer        sync.WaitGroup

	mu    sync.Mutex // guards all below
	table *routes.Table
	// listings are those of the present table, less its helpers, and listed has their entries.
	listings []routes.Listing
	helpers  map[routeKey]bool
	listed   map[routeKey]protocol.Raw
	routes   map[routeKey]*recordedRoute
	// schemas has the inputSchema of each tool that has been called since the table was set, or nil for one with none,
	// and the params of each such method if they have defaults.
	schemas map[routeKey]*schema.Schema
	// called has the values of routes, in the order of their first calls.
	called []*recordedRoute
	// suspended has the notifications so far of calls and tasks that wait for a client's answers.
	suspended map[suspensionKey]*notificationLog
	size      int
	// entries counts those of all routes.
	entries int
	writes  writeLog
	// omitted has the reasons for which calls were left out.
	omitted []string
	full    bool
}

type routeKey struct {
	kind protocol.Kind
	name string
}

// recordedRoute is the calls of one route.
type recordedRoute struct {
	routeKey
	// entry is how the route was last listed, or nil if it never was. That of a method has only its inputSchema.
	entry protocol.Raw
	// searchable means that the present table has it found by search_tools.
	searchable bool
	replies    []*recordedReply
	// latest has the newest reply for each set of params.
	latest map[string]*recordedReply
}

// recordedReply is one answer, as YAML, and how many calls in a row got it.
type recordedReply struct {
	text []byte
	// answerAt is where in text the params end.
	answerAt int
	failed   bool
	order    int
	// causes is its line of after or only_after, or "".
	causes string

	// The recorder's lock guards the rest.
	times int
	// counted means that times matters: equal params got another answer later, or another entry follows this one.
	counted bool
	// writesBefore counts the writes that had ended when its latest call began.
	writesBefore int
}

func (r *recordedReply) answer() []byte { return r.text[r.answerAt:] }

// recordedCall is a call that has ended.
type recordedCall struct {
	route routeKey
	// params have their secrets masked, and masked means that there were some.
	params map[string]any
	masked bool
	reply  *recordedReply
}

// SetTable sets the table whose identity and lists are recorded.
func (r *Recorder) SetTable(table *routes.Table) {
	listed := map[routeKey]protocol.Raw{}
	listings, helpers := withoutTasks(table)
	for _, l := range listings {
		listed[routeKey{l.Kind, l.Name}] = l.Entry
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.table, r.listings, r.helpers, r.listed = table, listings, helpers, listed
	r.schemas = map[routeKey]*schema.Schema{}
	r.markChanged()
}

// Begin implements routes.Observer.
func (r *Recorder) Begin(ctx context.Context, route *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	if route == nil || route.Kind == protocol.Notification || route.Kind == protocol.Trigger || r.isHelper(route) {
		return ctx, func(routes.Result, *protocol.Error) {}
	}
	if req.Task != "" {
		return r.beginRun(ctx, route, name, req)
	}
	w := r.resume(suspensionKey{state: req.Params.Text("requestState")})
	r.noteStart(w)
	w.peer, req.Peer, req.Captured = req.Peer, w, true
	return ctx, func(result routes.Result, problem *protocol.Error) {
		req.Peer = w.peer
		switch code := engine.Code(result, problem); {
		case result.FollowedTask() != "": // the task's own run is recorded
		case result.Pending != nil:
			r.suspend(suspensionKey{state: result.Pending.State}, w)
		case result.Refused() || code == protocol.CodeMissingCapability: // another caller would get past it
		case !result.Dropped && ctx.Err() == nil && code != protocol.CodeCancelled:
			r.record(route, name, req, w, result, problem)
		}
	}
}

// noteStart notes which writes a call is sure to have seen.
func (r *Recorder) noteStart(w *notificationLog) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.writesBefore = r.writes.count
}

func (r *Recorder) isHelper(route *routes.Route) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.helpers[routeKey{route.Kind, route.Name}]
}

func (r *Recorder) record(route *routes.Route, name string, req *routes.Request, w *notificationLog, result routes.Result, problem *protocol.Error) {
	key, params := routeKey{route.Kind, name}, req.Params.Raw()
	r.mu.Lock()
	full, listed := r.full, r.listed[key] != nil
	r.mu.Unlock()
	switch {
	case full:
		return
	case route.IsTemplate() && !listed:
		key.name, params = route.Name, protocol.Object{}.WithText("uri", name).Raw()
	case route.Kind == protocol.Resource:
		params = nil
	case route.Kind != protocol.Method:
		if params = req.Params.Get("arguments"); params.Kind() == 'n' {
			params = nil
		} else if params != nil && params.Kind() != '{' {
			return // the engine refuses that by itself
		}
	}
	masker, _ := result.Masker(req, r.opts.Masker) // no exchange is recorded
	redact := &redactor{masker: masker}
	call, err := redact.encodeCall(params, w.notifications, result, problem)
	key.name = redact.maskText(key.name)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case w.size > maxNotificationBytes:
		r.omit("a call with too many notifications")
	case err != nil:
		r.omit(err.Error())
	default:
		call.route, call.reply.writesBefore = key, w.writesBefore
		if route.Kind == protocol.Method && route.Params != nil && route.Params.HasDefaults() {
			r.schemas[key] = route.Params
		}
		r.addCall(call)
	}
}

// omit warns once for each reason, in the log and in the file. It needs the lock.
func (r *Recorder) omit(what string) {
	if !slices.Contains(r.omitted, what) {
		r.omitted = append(r.omitted, what)
		r.opts.Logger.Warn("the recording is incomplete", zap.String("left_out", what))
		r.markChanged()
	}
}
