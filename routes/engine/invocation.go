package engine

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// Invocation is one run of a program: who asked for what, with which params, and what its steps share.
type Invocation struct {
	*Env
	// Request is never nil, and the invocation does not change it.
	*Request
	Callee *Callee
	// Name is what was asked for, which for a template or an exposed method is not the callee's own name.
	Name  string
	Input Input
	// Resumed is the state to go on from, or nil to start.
	Resumed *State

	// Refused means that the call was turned away, for who made it or when, before the program could return.
	Refused bool
	// Recovered means that the steps failed, and the outcome is that of on_error.
	Recovered bool
	// Credentials has what must be masked for this invocation alone.
	Credentials Credentials
	// Collected is the size of the outcomes that loops have kept.
	Collected atomic.Int64
	// progress is the latest value that was reported, or nil. progressMu guards it.
	progress   *float64
	progressMu sync.Mutex
}

// Callee is what is being invoked.
type Callee struct {
	Kind protocol.Kind
	Name string
	// Hash changes when anything that decides its results does.
	Hash string
	// Timeout is zero if only the context bounds the run.
	Timeout time.Duration
	// Mocked means that it uses the state of mocks, and Templated that it is a resource with variables.
	Mocked, Templated bool
	// Format gives a Return the form of a result.
	Format func(ret *Return, name string) (Result, error)
}

// LogName is the callee as the log names it: a URI's variables are params, so a resource goes by its template.
func (inv *Invocation) LogName() zap.Field {
	if inv.Callee.Kind == protocol.Resource {
		return zap.String("route", inv.Callee.Name)
	}
	return zap.String("route", inv.Name)
}

// Identity is equal for two invocations exactly when they are one caller's, of one version of a callee, with equal params.
func (inv *Invocation) Identity() ([]byte, error) {
	if err := inv.Input.Decode(); err != nil {
		return nil, err
	}
	return protocol.Marshal([]any{inv.Caller.ID, string(inv.Callee.Kind), inv.Name, inv.Callee.Hash, inv.Input.Value})
}

// Input is an invocation's params. They are decoded only if a schema or an expression needs them.
type Input struct {
	// Methods have Fields, tools and prompts have Raw, and resources only Value.
	Fields protocol.Object
	Raw    protocol.Raw
	Value  map[string]any
	// Changed means that Value has defaults which Fields and Raw lack.
	Changed bool
}

// Decode sets Value.
func (in *Input) Decode() (err error) {
	if in.Value != nil {
		return nil
	}
	if in.Raw == nil {
		in.Value, err = in.Fields.Map()
		return err
	}
	v, err := protocol.Decode(in.Raw)
	in.Value, _ = v.(map[string]any)
	return err
}

// Object gives the params to pass on: as they came, unless defaults were added.
func (in *Input) Object() (protocol.Object, error) {
	if in.Raw == nil && !in.Changed {
		return in.Fields, nil
	}
	raw, err := in.JSON()
	if err != nil {
		return nil, err
	}
	return protocol.ParseObject(raw)
}

// JSON is Object as text.
func (in *Input) JSON() (protocol.Raw, error) {
	switch {
	case in.Changed:
		return protocol.Marshal(in.Value)
	case in.Raw != nil:
		return in.Raw, nil
	}
	return in.Fields.Raw(), nil
}

// Request is a call from a client of any era. The zero value stands for none, where the proxy runs steps by itself.
type Request struct {
	// Method is the JSON-RPC method, such as tools/call.
	Method string
	// Params has no _meta, and Meta is all of it.
	Params, Meta protocol.Object
	// Header is nil over stdio.
	Header http.Header
	// Version is only shown to expressions.
	Version string
	Client  protocol.Client
	Caller  Caller
	// Session is the id of a legacy client's session, or "".
	Session string
	// LogLevel is empty when the client wants no log messages.
	LogLevel protocol.LogLevel
	// Peer is nil when the client can't hear notifications.
	Peer Peer
	// Watcher, unless nil, hears of each step.
	Watcher Watcher
	// Kept is set by an observer that keeps what the call sends or receives, and so will need Result.Masker.
	Kept bool

	// Conversing means that the proxy asks the client its questions while the call runs. The requestState then never
	// leaves this process, and so can be neither late nor reused.
	Conversing bool
}

// Owner gives the caller, or else the client's session. Over stdio the process has one client, who needs neither.
func (req *Request) Owner() upstream.Owner {
	if req.Caller.ID != "" || req.Header == nil {
		return upstream.Owner{Caller: req.Caller.ID}
	}
	return upstream.Owner{Session: req.Session}
}

// Unidentified reports whether nothing tells this client from others.
func (req *Request) Unidentified() bool {
	return req.Caller.ID == "" && req.Session == "" && req.Header != nil
}

// Peer is the way back to the client while its call runs.
type Peer interface {
	// Send delivers a message after those sent before it. It may be called from several goroutines.
	Send(*protocol.Message) error
}

// Caller is who authenticated. The zero value is the anonymous caller.
type Caller struct {
	ID     string
	Scopes []string
	// Claims is nil for an API key.
	Claims map[string]any
	// Expires is when its credential does; zero for never.
	Expires time.Time
	// Token is the key or token with which the caller authenticated. Only an OAuth exchange may send it on, and never a key.
	Token string
}

// Name is the caller's id as people see it.
func (c Caller) Name() string { return cmp.Or(c.ID, "anonymous") }

// TokenIn reports whether a header holds the token that the caller gave the proxy.
func (c Caller) TokenIn(values []string) bool {
	return c.Token != "" && slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, c.Token) })
}

// Result is a protocol result, without what belongs to one era or one hop.
type Result struct {
	Fields, Meta protocol.Object
	// Failure is set when Fields is a tool's isError result that the proxy made, and says why.
	Failure *protocol.Error
	// Value is the route's own value, before it got the protocol's form: a JSON value, bytes or protocol.Raw.
	// It is unset where Fields is all that there is, as for respond_raw or an upstream's result.
	Value    any
	HasValue bool
	// Dropped comes with an error, and means that the client is to get nothing in its place.
	Dropped bool
	// Pending is set, in place of Fields, when the route needs answers from the client.
	Pending *protocol.Pending
	// Elsewhere is set, in place of Fields, to the replica that has to serve this retry.
	Elsewhere string
	// TTL is how long a client may cache it.
	TTL time.Duration
	// Memo is set on a result that is sent many times.
	Memo *protocol.Memo

	// PassedBody, unless nil, is the body of the one reply that Fields was made from.
	PassedBody []byte
	// Invocation is the one that it came from, also beside an error. It is nil if the call reached no route.
	Invocation *Invocation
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
