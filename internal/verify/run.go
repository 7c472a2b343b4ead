package verify

import (
	"context"
	"fmt"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// The reasons why a call is not made, as they follow a count.
const (
	skipWrites  = "not marked read-only (--writes makes them)"
	skipMasked  = "with masked params"
	skipWhen    = "with when in place of params"
	skipAsks    = "with a question for the user"
	skipRemoved = "of a route that is removed"
)

// Options says how to verify. The zero value makes only the calls that read.
type Options struct {
	// Writes makes the calls that are not marked read-only too.
	Writes bool
	// Ignore has patterns of the findings to leave out: a route's name, a path, or NAME:PATH.
	Ignore []string
	Caller routes.Caller
}

// Run is one verification of a recording.
type Run struct {
	opts     Options
	recorded []*recordedRoute
	// pending has the entries that are still to be tried.
	pending []turn
}

// New prepares to verify the routes of a plan that replay.
func New(recording *routes.Plan, opts Options) (*Run, error) {
	recorded, turns, err := readRecording(recording)
	return &Run{opts: opts, recorded: recorded, pending: turns}, err
}

// Against makes the calls, one at a time, and compares. If ctx ends it, it may be called again, as after a sign-in.
// It then goes on with the call that was cut short, so that no write is made twice.
func (r *Run) Against(ctx context.Context, shared *routes.Table) (*Report, error) {
	table := shared.For(ctx, r.request(shared, protocol.Method, protocol.MethodListTools, nil))
	lists, err := listsOf(table)
	if err != nil {
		return nil, fmt.Errorf("reading the live lists: %w", err)
	}
	for ; len(r.pending) > 0; r.pending = r.pending[1:] {
		c := r.pending[0].call
		if c.skipped == "" {
			c.skipped = r.whySkip(c, table, lists)
		}
		// With no writes between them, equal calls would only get equal answers.
		if c.skipped != "" || c.live != nil && !r.opts.Writes {
			continue
		}
		if err := r.send(ctx, table, c); err != nil {
			return nil, err
		}
	}
	report := newReport(r.opts.Ignore)
	lists.compare(r.recorded, table, report)
	for _, route := range r.recorded {
		route.compareAnswers(report)
		for _, c := range route.calls {
			report.count(c)
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return int(a.Level - b.Level) })
	return report, nil
}

func (r *Run) whySkip(c *call, table *routes.Table, lists liveLists) string {
	kind := c.route.Kind
	live := table.Lookup(kind, c.name)
	var readOnly bool
	switch {
	case live == nil && kind == protocol.Resource && !c.route.IsTemplate():
		return "" // no route runs, and the error is the finding
	case live == nil:
		return skipRemoved
	case kind == protocol.Tool:
		readOnly = markedReadOnly(c.route.entry) && markedReadOnly(lists.entries[routeKey{kind, c.name}])
	case kind == protocol.Method: // which is on no list, so the recording has no mark
		readOnly = markedReadOnly(live.Info().Entry)
	default: // the protocol has prompts and resources only read, but a config's steps may do more
		readOnly = live.ReadOnly()
	}
	if !readOnly && !r.opts.Writes {
		return skipWrites
	}
	return ""
}

func (r *Run) request(table *routes.Table, kind protocol.Kind, name string, params protocol.Object) *routes.Request {
	req := table.Request(kind, name, params)
	req.Caller, req.Whole = r.opts.Caller, true
	return req
}

// send makes a call and keeps its answer. Nobody is there to answer a question, so one ends the call.
func (r *Run) send(ctx context.Context, table *routes.Table, c *call) error {
	got, problem := table.Converse(ctx, r.request(table, c.route.Kind, c.name, c.params), func(context.Context, string, protocol.Question) (protocol.Raw, *protocol.Error) {
		c.skipped = skipAsks
		return nil, protocol.Errorf(protocol.CodeCancelled, "The request was cancelled")
	})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.skipped != "":
	case problem != nil:
		c.live = append(c.live, answer{failure: &failure{Error: problem}})
	default:
		c.live = append(c.live, answerOf(c.route.Kind, got.Fields, got.Failure))
	}
	return nil
}
