// Package record writes what a proxy serves as a config that gives the same answers with no upstream.
package record

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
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
	// called has the values of routes, in the order of their first calls.
	called []*recordedRoute
	// suspended has the notifications so far of calls and tasks that wait for a client's answers.
	suspended map[suspensionKey]*notificationLog
	size      int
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
	// entry is how the route was last listed, or nil if it never was.
	entry protocol.Raw
	// searchable means that the present table has it found by search_tools.
	searchable bool
	replies    []recordedReply
	// latest has the index of the newest reply for each set of params.
	latest map[string]int
}

// recordedReply is one answer, as YAML, and how many calls in a row got it.
type recordedReply struct {
	text  []byte
	times int
	// superseded means that equal params got another answer later.
	superseded bool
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
	match, text, err := redact.encodeCall(params, w.notifications, result, problem)
	key.name = redact.maskText(key.name)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case w.size > maxNotificationBytes:
		r.omit("a call with too many notifications")
	case err != nil:
		r.omit(err.Error())
	default:
		r.addReply(key, match, text)
	}
}

// addReply adds a reply, or counts it if it repeats the last for these params. It needs the lock.
func (r *Recorder) addReply(key routeKey, match string, text []byte) {
	route := cmp.Or(r.routes[key], &recordedRoute{routeKey: key, latest: map[string]int{}})
	last, repeated := route.latest[match]
	if repeated && bytes.Equal(route.replies[last].text, text) {
		route.replies[last].times++ // which changes nothing in the file, since the last answer repeats
		return
	}
	size := len(text) + len(key.name) + callIndent*bytes.Count(text, []byte("\n"))
	if r.full || r.size+size > r.opts.MaxBytes {
		// Going on with smaller calls would leave gaps in sequences.
		r.full = true
		r.omit(fmt.Sprintf("all calls after the recording reached %d bytes", r.opts.MaxBytes))
		return
	}
	if repeated {
		route.replies[last].superseded = true
	} else if r.routes[key] == nil {
		r.routes[key], r.called = route, append(r.called, route)
	}
	if entry := r.listed[key]; entry != nil {
		route.entry = entry
	}
	route.latest[match] = len(route.replies)
	route.replies = append(route.replies, recordedReply{text: text, times: 1})
	r.size += size
	r.markChanged()
}

// omit warns once for each reason, in the log and in the file. It needs the lock.
func (r *Recorder) omit(what string) {
	if !slices.Contains(r.omitted, what) {
		r.omitted = append(r.omitted, what)
		r.opts.Logger.Warn("the recording is incomplete", zap.String("left_out", what))
		r.markChanged()
	}
}
