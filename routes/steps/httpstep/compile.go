// Package httpstep is the http step: it builds a request from templates or from an OpenAPI operation, and reads the reply.
package httpstep

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/routes/uri"
	"mcpproxy/upstream"
)

// step is a compiled http step.
type step struct {
	decl                      *config.HTTPStep
	backend                   *backend.Backend
	method                    string
	path, url, query, cookies *template.Template
	headers                   []backend.Header
	// body is nil for none.
	body bodyWriter
	// operation is set if an OpenAPI operation gives the method, path and body.
	operation *operationCall
	// once means that it says "idempotent: false".
	once bool
	// documented is the OpenAPI operation that it names or was made from, or nil.
	documented *config.Operation
	// withheld has the other operations, which are not exposed and whose paths its values could spell.
	withheld []compile.OperationPath
	// params is the route's schema, or nil, and facts the body that the step is in.
	params *schema.Schema
	facts  *compile.Body
}

// Compile compiles an http step.
func Compile(b *compile.Block, decl *config.HTTPStep) engine.Action { return compileStep(b, decl).run }

func compileStep(b *compile.Block, decl *config.HTTPStep) *step {
	called, n := b.Backend(decl.Upstream, "http", decl.At("upstream"))
	n.Secrets = true
	s := &step{
		decl: decl, backend: called, method: http.MethodGet, body: requestBody(n, decl), headers: backend.CompileHeaders(n, decl.Headers),
		path: n.Compile(decl.Path), url: n.Compile(decl.URL), query: n.Compile(decl.Query), cookies: n.Compile(decl.Cookies),
		withheld: b.Route.Withheld, params: b.Route.Params, facts: b.Facts,
	}
	if s.body != nil && decl.OmitEmptyBody {
		s.body = unlessEmpty(s.body)
	}
	if s.body != nil {
		s.method = http.MethodPost
	}
	if s.method = cmp.Or(strings.ToUpper(decl.Method), s.method); !httpguts.ValidHeaderFieldName(s.method) {
		b.Errorf(decl.At("method"), "%q is not an HTTP method", decl.Method)
	}
	if decl.Operation != "" {
		if s.operation = compileOperation(b, decl, n); s.operation != nil {
			s.method = s.operation.step.method
		}
	}
	s.documented = operationOf(b.Config, b.Route, decl)
	if s.path != nil {
		checkPath(b, s.path)
	}
	b.Backends.GuessStepSecrets(s.headers, s.query, s.cookies)
	s.once = decl.Has("idempotent") && !decl.Idempotent
	b.Facts.Writes = b.Facts.Writes || s.once || !decl.Idempotent && !upstream.Reads(s.method)
	operations := []*config.Operation{s.documented}
	if s.documented == nil {
		operations = noteSpelledOut(b, s)
	}
	noteRequests(b, s, operations)
	if operations == nil && !s.readsAnyDocumentedPath() {
		b.Facts.Undocumented = true
		if _, hasDocument := s.pathInDocument(); hasDocument {
			b.Facts.UnknownPaths = append(b.Facts.UnknownPaths, decl.Pos())
		}
	}
	b.Facts.UsesLinks = b.Facts.UsesLinks || decl.URL != nil
	return s
}

// noteRequests describes the step for rules: as one request for each operation that it may call, or one with no name.
func noteRequests(b *compile.Block, s *step, operations []*config.Operation) {
	// A PUT or a DELETE that is safe to repeat is still a write.
	onlyReads := !s.once && (upstream.Reads(s.method) || s.decl.Idempotent && s.method == http.MethodPost)
	request := compile.Request{Upstream: s.decl.Upstream, Method: s.method, MayWrite: !onlyReads}
	if len(operations) == 0 {
		b.Facts.Requests = append(b.Facts.Requests, &request)
	}
	for _, op := range operations {
		named := request
		named.Names, named.Tags = []string{op.Name, cmp.Or(op.ID, op.Name)}, op.Tags
		if s.backend != nil && s.backend.Decl.Expose != nil {
			named.Names = append(named.Names, s.backend.Decl.Expose.Prefix+op.Name)
		}
		named.Names = slices.Compact(slices.Sorted(slices.Values(named.Names)))
		b.Facts.Requests = append(b.Facts.Requests, &named)
	}
}

// noteSpelledOut notes and gives the operations that a step may call by its method and address.
func noteSpelledOut(b *compile.Block, s *step) (operations []*config.Operation) {
	called, ok := s.pathInDocument()
	if !ok || s.readsAnyDocumentedPath() {
		return nil
	}
	blind := slices.Equal(called, []string{"**"})
	operations = spelledOut(s.backend.Decl.API, s.method, called)
	if blind {
		b.Facts.BlindWrites = append(b.Facts.BlindWrites, compile.BlindWrite{Upstream: s.backend.Name, Method: s.method, Pos: s.decl.Pos()})
		return operations
	}
	for _, op := range operations {
		b.Facts.SpelledOut = append(b.Facts.SpelledOut, backend.Target{Upstream: s.backend.Name, Kind: protocol.Tool, Name: op.Name})
	}
	return operations
}

// pathInDocument gives the paths that the step may call, and false unless it has an address and its upstream a document.
func (s *step) pathInDocument() (uri.PathPattern, bool) {
	address := cmp.Or(s.path, s.url)
	if address == nil || s.backend == nil || s.backend.Decl.API == nil {
		return nil, false
	}
	path := address.Outline("*", "/**/", s.url != nil)
	if s.url != nil {
		path = uri.PathOfLink(path, s.backend.Decl.URL)
	}
	return uri.Segments(path), true
}

// readsAnyDocumentedPath reports whether the step only reads, from an address that is all computed, such as a link.
func (s *step) readsAnyDocumentedPath() bool {
	called, _ := s.pathInDocument()
	return upstream.Reads(s.method) && slices.Equal(called, []string{"**"})
}

// checkPath reports text that would be escaped into the path, where its author surely meant something else.
func checkPath(b *compile.Block, path *template.Template) {
	literal := path.Literal("")
	switch {
	case strings.HasPrefix(literal, "http://") || strings.HasPrefix(literal, "https://"):
		b.Hint(path.Pos, "path is added to the upstream's url, so it can't be a whole URL", "write only the part after the url; or, for a link that the upstream gave, use url")
	case strings.Contains(literal, "?"):
		b.Hint(path.Pos, "path can't hold a query", "write it under query, as in query: {page: 2}")
	case strings.Contains(literal, "{") && literal == path.Literal("…"):
		b.Hint(path.Pos, "path has a {placeholder}, which would be sent as it is", "write values as ${{ params.id }}")
	}
}

// spelledOut gives the operations that an http step may call without naming them. Of those that have its method and
// cover its path, that is the most specific one, or all if the path has **.
func spelledOut(api *config.API, method string, called uri.PathPattern) (found []*config.Operation) {
	gap := slices.Index(called, "**")
	for _, op := range api.Operations {
		if op.Method != method {
			continue
		}
		switch pattern := uri.OperationPattern(op.Path); {
		case gap >= 0:
			tail := called[gap+1:]
			if len(pattern) >= len(called) && pattern[:gap].Covers(called[:gap]) && (slices.Contains(tail, "**") || pattern[len(pattern)-len(tail):].Covers(tail)) {
				found = append(found, op)
			}
		case pattern.Covers(called) && (found == nil || uri.OperationPattern(found[0].Path).Covers(pattern)):
			found = []*config.Operation{op}
		}
	}
	return found
}
