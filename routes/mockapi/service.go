// Package mockapi stands in for a REST API, given only its OpenAPI document, and remembers what it is sent.
//
// The document's paths schema a tree (paths.go). Each is taken for an item, a collection or neither, and the items that
// hold the same things share a kind (kinds.go). Things are kept in the store, each under the aliases by which paths
// name it (things.go). A reply is a thing made to fit the operation's response schema (fit.go).
package mockapi

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/store"
	"mcpproxy/upstream"
	"mcpproxy/upstream/rest"
)

// Service is the mock of one upstream. It holds no data, and is safe for concurrent use.
type Service struct {
	name string
	// endpoint only resolves addresses.
	endpoint   *rest.Endpoint
	root       *path
	operations map[*config.Operation]*operation
	kinds      map[string]*kind
	// byNoun has the kinds that paths call by each noun.
	byNoun map[string][]*kind
}

// Env is what one call may use.
type Env struct {
	State store.Space
	// Caller pays for what is written to State.
	Caller string
	Rand   *rand.Rand
	// Now is the time of a change. If it is zero, times are made up like other values.
	Now time.Time
}

// StoreError is a failure of Env.State.
type StoreError struct{ Err error }

func (e *StoreError) Error() string { return "mock state: " + e.Err.Error() }

func (e *StoreError) Unwrap() error { return e.Err }

// New reads the outline of an upstream's document. Schemas are compiled when a call first needs them.
func New(name string, decl *config.Upstream) (*Service, error) {
	// The url's query may hold a key, which must not reach a link.
	address, _, _ := strings.Cut(decl.URL, "?")
	endpoint, err := rest.NewEndpoint(&upstream.Spec{Config: &config.Upstream{URL: address}}, "", noNetwork{})
	if err != nil {
		return nil, upstream.Unavailable("can't be mocked", err)
	}
	s := &Service{name: name, endpoint: endpoint, root: &path{}, operations: map[*config.Operation]*operation{}, kinds: map[string]*kind{}, byNoun: map[string][]*kind{}}
	for _, op := range decl.API.Operations {
		s.operations[op] = s.root.add(op)
	}
	s.findKinds()
	return s, nil
}

// noNetwork keeps the endpoint from setting up connections.
type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.ErrUnsupported }

// call is one request being answered.
type call struct {
	*Service
	Env
	things things
	op     *operation
	req    *upstream.HTTPRequest
	url    *url.URL
	query  url.Values
	// values has the text of each parameter of the path, and parents the things that the path leads through.
	values  []string
	parents []*thing
	// followed counts the references that have been followed for the thing being shown.
	followed int
}

// Do answers a request. Op is its operation, or nil to find that by the path. A path that the document lacks gets an
// empty success.
func (s *Service) Do(ctx context.Context, env Env, op *config.Operation, req *upstream.HTTPRequest) (*upstream.HTTPResponse, error) {
	target, err := s.endpoint.Target(req)
	if err != nil {
		return nil, err
	}
	c := &call{Service: s, Env: env, things: things{ctx, env.State, env.Caller, "api:" + s.name + ":"}, op: s.operations[op], req: req, url: target, query: target.Query()}
	segments := splitPath(target.EscapedPath())
	if c.op == nil {
		base := len(splitPath(s.endpoint.URL.EscapedPath()))
		if req.BasePath != "" {
			base = len(splitPath(req.BasePath))
		}
		c.op = s.root.find(req.Method, segments[min(base, len(segments)):])
	}
	resp := &upstream.HTTPResponse{Status: http.StatusOK, Header: http.Header{}}
	if c.op != nil {
		c.values = c.op.path.values(segments)
		if resp, err = c.answer(); err != nil {
			if resp, err = c.refuse(err); err != nil {
				return nil, err
			}
		}
	}
	resp.URL, resp.Head = target, req.Method == http.MethodHead
	if resp.Head {
		resp.Body = nil
	}
	return resp, nil
}

func (c *call) reads() bool { return c.op.Method == http.MethodGet || c.op.Method == http.MethodHead }

func (c *call) answer() (*upstream.HTTPResponse, error) {
	p, method, reads := c.op.path, c.op.Method, c.reads()
	var action func() (*upstream.HTTPResponse, error)
	switch {
	case p.listField != "":
		action = c.useListField
	case p.item != nil && reads && c.op.list == nil:
		action = c.read
	case p.item != nil && method == http.MethodDelete:
		action = c.delete
	case p.item != nil && p.item.isChangedBy(method):
		action = c.update
	case p.holds == nil || !p.holds.creatable:
	case reads && c.op.list != nil:
		action = c.list
	case method == http.MethodPost && p.creates:
		action = c.create
	case (method == http.MethodPut || method == http.MethodPatch) && p.member() != nil:
		action = c.updateNamedInBody
	}
	// An action such as POST /invoices/{id}/pay replies with its invoice, unless it makes another.
	if action == nil && !reads && c.op.givesParent() && c.op.response().Status != http.StatusCreated {
		action = func() (*upstream.HTTPResponse, error) { return c.sendThing(c.parents[len(c.parents)-1], nil) }
	}
	if err := c.findParents(action != nil); err != nil {
		return nil, err
	}
	switch {
	case action != nil:
		return action()
	case c.op.list != nil && (reads || c.op.isPaged()):
		return c.listExamples()
	}
	return c.example()
}
