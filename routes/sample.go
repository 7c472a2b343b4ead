package routes

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
	"mcpproxy/upstream"
)

// sampler makes up a value.
type sampler func(*rand.Rand) (protocol.Raw, error)

// documented is an operation's first success, read from its document when a mock first needs it.
type documented struct {
	status    int
	mediaType string
	// schema is nil where the document gives none. Examples are those of its author that fit.
	schema   *schema.Schema
	maker    *example.Maker
	examples []protocol.Raw
}

func document(op *config.Operation) func() *documented {
	return sync.OnceValue(func() *documented {
		response := cmp.Or(op.Response(), &config.Response{})
		d := &documented{status: cmp.Or(response.Status, http.StatusOK), mediaType: response.MediaType}
		if response.Schema != nil {
			d.schema, _ = schema.CompileForeign(response.Schema.JSON()) // one that can't be read is as good as none
			d.maker = example.New(d.schema)
		}
		for _, example := range response.Examples {
			if d.schema == nil || len(d.schema.Validate(example.Value())) == 0 {
				d.examples = append(d.examples, example.JSON())
			}
		}
		return d
	})
}

// json gives a body, or nil if the response has none.
func (d *documented) json(dice *rand.Rand) (protocol.Raw, error) {
	switch {
	case len(d.examples) > 0:
		return d.examples[0], nil
	case d.schema == nil:
		return nil, nil
	}
	return d.maker.JSON(dice)
}

// reply stands in for the upstream's.
func (d *documented) reply(dice *rand.Rand) (*reply, error) {
	raw, err := d.json(dice)
	got := &reply{status: d.status, header: http.Header{}}
	if raw == nil {
		return got, err
	}
	got.body = upstream.Body{Kind: upstream.JSON, Data: raw, MediaType: cmp.Or(d.mediaType, "application/json")}
	if text, ok := protocol.Unquote(raw); ok && !strings.Contains(got.body.MediaType, "json") {
		got.body.Kind, got.body.Data = upstream.Text, []byte(text)
	}
	got.header.Set("Content-Type", got.body.MediaType)
	return got, nil
}

// sampler gives what example() means in a route, or nil if nothing describes its result.
func (c *compiler) sampler(route *Route) sampler {
	if route.Result != nil {
		return example.New(route.Result).JSON
	}
	call := route.Decl.HTTP
	if call == nil || route.Decl.Respond != nil {
		return nil
	}
	op := c.operationOf(call)
	if op == nil {
		return nil
	}
	response := document(op)
	return func(dice *rand.Rand) (protocol.Raw, error) {
		raw, err := response().json(dice)
		if raw == nil {
			raw = protocol.Raw("{}")
		}
		return raw, err
	}
}

// operationOf gives the OpenAPI operation that a step calls, or that it was made from, or nil.
func (c *compiler) operationOf(decl *config.HTTPStep) *config.Operation {
	if service, _ := c.cfg.Upstreams.Get(decl.Upstream); decl.Operation != "" && service != nil && service.API != nil {
		return service.API.Find(decl.Operation)
	}
	return c.exposing
}

// checkExample reports a use of example() that could give nothing.
func (b *block) checkExample() {
	i := slices.IndexFunc(b.reads.paths, func(path []string) bool { return path[0] == "example()" })
	if i < 0 {
		return
	}
	err := errors.New("example() needs the route to have a result schema")
	if b.route.sample != nil {
		_, err = b.route.sample(rand.New(rand.NewPCG(1, 1)))
	}
	if err != nil && !b.route.Decl.Broken {
		b.errorf(b.route.Decl.At("result"), "%v", err)
	}
}
