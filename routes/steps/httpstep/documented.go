package httpstep

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

// documented is an operation's first success, read from its document when a mock first needs it.
type documented struct {
	status    int
	mediaType string
	// schema is nil where the document gives none, and example where it has none that fits.
	schema  *schema.Schema
	example protocol.Raw
}

// document gives an empty success for a nil operation.
func document(op *config.Operation) func() *documented {
	return sync.OnceValue(func() *documented {
		if op == nil {
			return &documented{status: http.StatusOK}
		}
		response := cmp.Or(op.Response(), &config.Response{})
		d := &documented{status: cmp.Or(response.Status, http.StatusOK), mediaType: response.MediaType}
		if response.Schema != nil {
			d.schema, _ = schema.CompileForeign(response.Schema.JSON()) // one that can't be read is as good as none
		}
		for _, written := range response.Examples {
			if d.example == nil && (d.schema == nil || len(d.schema.Validate(written.Value())) == 0) {
				d.example = written.JSON()
			}
		}
		return d
	})
}

// json gives a body, or nil if the response has none.
func (d *documented) json(rng *rand.Rand) (protocol.Raw, error) {
	if d.example != nil || d.schema == nil {
		return d.example, nil
	}
	return example.New(d.schema).JSON(rng)
}

// reply stands in for the upstream's.
func (d *documented) reply(rng *rand.Rand) (*engine.Reply, error) {
	raw, err := d.json(rng)
	got := &engine.Reply{Status: d.status, Header: http.Header{}}
	if raw == nil {
		return got, err
	}
	got.Body = upstream.Body{Kind: upstream.JSON, Data: raw, MediaType: cmp.Or(d.mediaType, "application/json")}
	if text, ok := protocol.Unquote(raw); ok && !strings.Contains(got.Body.MediaType, "json") {
		got.Body.Kind, got.Body.Data = upstream.Text, []byte(text)
	}
	got.Header.Set("Content-Type", got.Body.MediaType)
	return got, nil
}

// DocumentedExample makes up the result of a route that responds with an operation's reply. It is nil for any other route.
func DocumentedExample(cfg *config.Config, route *compile.Route) engine.Sampler {
	if route.Decl.HTTP == nil || route.Decl.Respond != nil || route.Decl.Call != nil {
		return nil
	}
	op := operationOf(cfg, route, route.Decl.HTTP)
	if op == nil {
		return nil
	}
	response := document(op)
	return func(rng *rand.Rand) (protocol.Raw, error) {
		raw, err := response().json(rng)
		if raw == nil {
			raw = protocol.Raw("{}")
		}
		return raw, err
	}
}

// operationOf gives the OpenAPI operation that a step calls, or that it was made from, or nil.
func operationOf(cfg *config.Config, route *compile.Route, decl *config.HTTPStep) *config.Operation {
	if service, _ := cfg.Upstreams.Get(decl.Upstream); decl.Operation != "" && service != nil && service.API != nil {
		return service.API.Find(decl.Operation)
	}
	return route.Operation
}
