// Package verify checks a recording against the live service: its lists, and the shapes of its answers.
package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes"
	"mcpproxy/routes/replay"
)

// recordedRoute is a route that replays.
type recordedRoute struct {
	*routes.Route
	// entry is how it was listed, or nil if it was not. output is its outputSchema, or nil.
	entry  protocol.Object
	output *schema.Schema
	calls  []*call
}

// call is a route with one set of params, and all the answers to that.
type call struct {
	route *recordedRoute
	// first is the first of its entries.
	first *config.Recorded
	// name and params are what is sent. For a resource, the name is its URI.
	name           string
	params         protocol.Object
	recorded, live []answer
	// skipped says why it is not made, or is "".
	skipped string
}

// turn is one entry of a replay.
type turn struct {
	*call
	order int
}

// readRecording gives the routes that replay, and their entries in the order in which they were recorded.
func readRecording(plan *routes.Plan) (recorded []*recordedRoute, turns []turn, _ error) {
	for _, route := range plan.Routes {
		if route.Decl.Replay == nil || route.Kind == protocol.Notification || route.Kind == protocol.Trigger {
			continue
		}
		r := &recordedRoute{Route: route}
		if info := route.Info(); info.Listed && route.Kind != protocol.Method {
			r.entry = info.Entry
		}
		if output := r.entry.Get("outputSchema"); output != nil {
			r.output, _ = schema.CompileForeign(output) // one that can't be read explains nothing away
		}
		recorded, turns = append(recorded, r), append(turns, r.readCalls()...)
	}
	if recorded == nil {
		return nil, nil, errors.New("it has no route with replay; make a recording with serve --record FILE")
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.order, b.order) })
	return recorded, turns, nil
}

func (r *recordedRoute) readCalls() (turns []turn) {
	byParams := map[string]*call{}
	for _, entry := range r.Decl.Replay {
		key := replay.PatternOf(entry).Key()
		c := byParams[key]
		if c == nil {
			c = r.newCall(entry)
			byParams[key], r.calls = c, append(r.calls, c)
		}
		c.recorded = append(c.recorded, recordedAnswer(r.Kind, entry))
		turns = append(turns, turn{c, entry.Order})
	}
	return turns
}

func (r *recordedRoute) newCall(entry *config.Recorded) *call {
	c := &call{route: r, first: entry, name: r.Name}
	c.params, _ = protocol.ParseObject(entry.Params.JSON()) // the load has checked it
	if r.IsTemplate() {
		c.name, c.params = c.params.Text("uri"), nil
	}
	switch {
	case entry.When != nil:
		c.skipped = skipWhen
	case entry.Masked || strings.Contains(r.Name, mask.Stars):
		c.skipped = skipMasked
	}
	return c
}

func (r *recordedRoute) subject() string { return fmt.Sprintf("%s %q", r.Kind, r.Name) }

// place says where the call is in the recording.
func (c *call) place() string {
	at := c.first.Pos()
	return fmt.Sprintf("%s:%d", at.File, at.Line)
}
