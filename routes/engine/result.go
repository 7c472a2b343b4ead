package engine

import (
	"encoding/base64"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/template"
)

// Result is a protocol result, without what belongs to one era or one hop.
type Result struct {
	Fields, Meta protocol.Object
	// Failure is set when Fields is a tool's isError result that the proxy made, and says why.
	Failure *protocol.Error
	// Value is the route's own value, before it got the protocol's form: a JSON value, bytes or protocol.Raw.
	// It is unset where Fields is all that there is, as for respond_raw or an upstream's result.
	Value    any
	HasValue bool
	// From is the template that gave the value, for the order of its keys, or nil.
	From *template.Template
	// Dropped comes with an error, and means that the client is to get nothing in its place.
	Dropped bool
	// IsTask means that Fields describes a task, which the client is to poll for the result.
	IsTask bool
	// TaskStatus tells observers where a task stands. It is set when its background run ends, where "working" means that it
	// was left to another process, and for a call that gets the task or its status in place of its result.
	TaskStatus TaskStatus
	// Pending is set, in place of Fields, when the route needs answers from the client.
	Pending *protocol.Pending
	// Elsewhere is set, in place of Fields, to the replica that has to serve this retry.
	Elsewhere string
	// TTL is how long a client may cache it.
	TTL time.Duration
	// Memo is set on a result that is sent many times.
	Memo *protocol.Memo

	// PassedBody, unless nil, is the body of the one reply that Fields was made from, but for Notes.
	PassedBody []byte
	// Notes, unless nil, are those of the reply that was passed on. A tool has their text as its last content block.
	Notes *Notes
	// Invocation is the one that it came from, also beside an error. It is nil if the call reached no route.
	Invocation *Invocation
}

// ValueResult gives the result of a trigger, which is only a value. Its fields are for those who show results.
func ValueResult(value protocol.Raw) Result {
	fields, err := protocol.ParseObject(value)
	if err != nil {
		fields = protocol.Object{{Name: "result", Value: value}}
	}
	return Result{Fields: fields, Value: value, HasValue: true}
}

// Code is how a call ended: zero for a success, or else the code of its error, also where that became a tool's isError.
func Code(result Result, problem *protocol.Error) int {
	switch {
	case problem != nil:
		return problem.Code
	case result.Failure != nil:
		return result.Failure.Code
	}
	return 0
}

// Refused tells an observer that the call ended with no result of the route's: allow, requires or a rate limit
// stopped it, its requestState was bad, or another replica has to serve it.
func (r Result) Refused() bool { return r.Invocation != nil && r.Invocation.Refused }

// Stored gives a result of this kind as it is kept in the store. Its value is there too, for the steps that read it,
// unless its fields hold that as it is.
func (r Result) Stored(kind protocol.Kind) protocol.Object {
	entry := protocol.Object{{Name: "fields", Value: r.Fields.Raw()}, {Name: "meta", Value: r.Meta.Raw()}}
	if r.Notes != nil {
		entry = entry.With("notes", r.Notes.stored())
	}
	if !r.HasValue {
		return entry
	}
	raw, _ := protocol.Marshal(r.Value) // it was written once already, into the fields
	if _, isBytes := r.Value.([]byte); isBytes {
		return entry.With("bytes", raw)
	}
	if kind == protocol.Tool && raw.Kind() == '"' || raw.Kind() == '{' && (kind == protocol.Tool || kind == protocol.Method) {
		return entry
	}
	return entry.With("value", raw)
}

// StoredResult undoes Result.Stored.
func StoredResult(entry protocol.Object) Result {
	result := Result{Fields: entry.Object("fields"), Meta: entry.Object("meta"), Notes: storedNotes(entry.Object("notes"))}
	if raw := entry.Get("value"); raw != nil {
		result.Value, result.HasValue = raw, true
	} else if entry.Get("bytes") != nil {
		result.Value, _ = base64.StdEncoding.DecodeString(entry.Text("bytes")) // it was written from some
		result.HasValue = true
	}
	return result
}

// FollowedTask gives the id of the task that the call started or waited for, or "". The task's own run is observed
// apart, as a request with that Task.
func (r Result) FollowedTask() string {
	if r.Invocation == nil {
		return ""
	}
	return r.Invocation.Followed
}
