package record

import (
	"bytes"
	"cmp"
	"fmt"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/replay"
)

// entryOverhead is about the size of an entry's order and times.
const entryOverhead = 40

// addCall adds a call's reply, or counts it if it repeats the last for these params. It needs the lock.
func (r *Recorder) addCall(call recordedCall) {
	route := cmp.Or(r.routes[call.route], &recordedRoute{routeKey: call.route, latest: map[string]*recordedReply{}})
	match := replay.Pattern{Params: replay.WithDefaults(call.params, r.inputSchema(call.route)), Masked: call.masked}.Key()
	reply, last, values := call.reply, route.latest[match], valuesOf(call.params)
	readOnly := r.isReadOnly(call.route)
	if last != nil && bytes.Equal(last.answer(), reply.answer()) {
		last.times++
		if last.counted {
			r.markChanged()
		}
		last.writesBefore = max(last.writesBefore, reply.writesBefore)
		reply = last
	} else {
		var causes []suspect
		if last != nil {
			var sure bool
			causes, sure = change{call.route, readOnly, values, last, reply}.causes(r.writes.since(last.writesBefore))
			reply.causes = causesText(causes, sure)
		}
		if !r.addReply(route, reply) {
			return
		}
		if last != nil {
			last.counted = true
		}
		for _, cause := range causes {
			cause.reply.counted = true
		}
		route.latest[match] = reply
	}
	if !readOnly && !reply.failed {
		r.writes.add(write{call.route, reply, reply.times, values})
	}
}

// addReply reports whether there was room for a reply.
func (r *Recorder) addReply(route *recordedRoute, reply *recordedReply) bool {
	size := len(reply.text) + len(reply.causes) + len(route.name) + callIndent*bytes.Count(reply.text, []byte("\n")) + entryOverhead
	if r.full || r.size+size > r.opts.MaxBytes {
		// Going on with smaller calls would leave gaps in sequences.
		r.full = true
		r.omit(fmt.Sprintf("all calls after the recording reached %d bytes", r.opts.MaxBytes))
		return false
	}
	if r.routes[route.routeKey] == nil {
		r.routes[route.routeKey], r.called = route, append(r.called, route)
	}
	if entry := r.listed[route.routeKey]; entry != nil {
		route.entry = entry
	} else if params := r.schemas[route.routeKey]; params != nil {
		route.entry = protocol.Object{}.With("inputSchema", params.Published()).Raw()
	}
	r.entries++
	reply.order, reply.times = r.entries, 1
	route.replies = append(route.replies, reply)
	r.size += size
	r.markChanged()
	return true
}

// isReadOnly is false for a method, and for a tool with no readOnlyHint, since either may write.
func (r *Recorder) isReadOnly(key routeKey) bool {
	entry, _ := protocol.ParseObject(r.listed[key]) // the table made it
	return key.kind == protocol.Prompt || key.kind == protocol.Resource || entry.Object("annotations").True("readOnlyHint")
}

// inputSchema gives the schema whose defaults a replay will fill in, or nil.
func (r *Recorder) inputSchema(key routeKey) *schema.Schema {
	compiled, known := r.schemas[key]
	if !known && r.listed[key] != nil {
		entry, _ := protocol.ParseObject(r.listed[key]) // the table made it
		if input := entry.Get("inputSchema"); input != nil {
			compiled, _ = schema.CompileForeign(input) // one that can't be read has no defaults
		}
		r.schemas[key] = compiled
	}
	return compiled
}
