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

// Recorder is a routes.Observer that keeps a file up to date.
type Recorder struct {
	opts                 Options
	changed, stop, ended chan struct{}

	mu    sync.Mutex // guards all below
	table *routes.Table
	// listed has the entries of the present table.
	listed map[routeKey]protocol.Raw
	tracks map[routeKey]*track
	// called has the keys of tracks, in the order of their first calls.
	called []routeKey
	// asking has the notifications so far of calls that wait for a client's answers, by their requestState.
	asking map[string]*witness
	size   int
	// omitted has the reasons for which calls were left out.
	omitted []string
	full    bool
}

type routeKey struct {
	kind protocol.Kind
	name string
}

// track is the calls of one route.
type track struct {
	// entry is how the route was last listed, or nil if it never was.
	entry protocol.Raw
	takes []*take
	// latest has the newest take for each set of params.
	latest map[string]*take
}

// take is one answer, as YAML, and how many calls in a row got it.
type take struct {
	text  []byte
	times int
	// superseded means that equal params got another answer later.
	superseded bool
}

// Show sets the table whose identity and lists are recorded.
func (r *Recorder) Show(table *routes.Table) {
	listed := map[routeKey]protocol.Raw{}
	for _, l := range table.Listings() {
		listed[routeKey{l.Kind, l.Name}] = l.Entry
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.table, r.listed = table, listed
	r.touch()
}

// Begin implements routes.Observer.
func (r *Recorder) Begin(ctx context.Context, route *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	if route == nil || route.Kind == protocol.Notification {
		return ctx, func(routes.Result, *protocol.Error) {}
	}
	w := r.resume(req.Params.Text("requestState"))
	w.peer, req.Peer, req.Kept = req.Peer, w, true
	return ctx, func(result routes.Result, problem *protocol.Error) {
		req.Peer = w.peer
		switch {
		case result.Pending != nil:
			r.suspend(result.Pending.State, w)
		case result.Refused() || engine.Code(result, problem) == protocol.CodeMissingCapability: // another caller would get past it
		case !result.Dropped && ctx.Err() == nil && engine.Code(result, problem) != protocol.CodeCancelled:
			r.record(route, name, req, w, result, problem)
		}
	}
}

func (r *Recorder) record(route *routes.Route, name string, req *routes.Request, w *witness, result routes.Result, problem *protocol.Error) {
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
	s := &scribe{masker: masker}
	match, text, err := s.call(params, w.notices, result, problem)
	key.name = s.text(key.name)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case w.overflowed:
		r.omit("a call with too many notifications")
	case err != nil:
		r.omit(err.Error())
	default:
		r.keep(key, match, text)
	}
}

// keep needs the lock.
func (r *Recorder) keep(key routeKey, match string, text []byte) {
	t := cmp.Or(r.tracks[key], &track{latest: map[string]*take{}})
	last := t.latest[match]
	if last != nil && bytes.Equal(last.text, text) {
		last.times++ // which changes nothing in the file, since the last answer repeats
		return
	}
	size := len(text) + len(key.name) + callIndent*bytes.Count(text, []byte("\n"))
	if r.full || r.size+size > r.opts.MaxBytes {
		// Going on with smaller calls would leave gaps in sequences.
		r.full = true
		r.omit(fmt.Sprintf("all calls after the recording reached %d bytes", r.opts.MaxBytes))
		return
	}
	if last != nil {
		last.superseded = true
	}
	if r.tracks[key] == nil {
		r.tracks[key], r.called = t, append(r.called, key)
	}
	if entry := r.listed[key]; entry != nil {
		t.entry = entry
	}
	t.latest[match] = &take{text: text, times: 1}
	t.takes, r.size = append(t.takes, t.latest[match]), r.size+size
	r.touch()
}

// omit warns once for each reason, in the log and in the file. It needs the lock.
func (r *Recorder) omit(what string) {
	if !slices.Contains(r.omitted, what) {
		r.omitted = append(r.omitted, what)
		r.opts.Logger.Warn("the recording is incomplete", zap.String("left_out", what))
		r.touch()
	}
}
