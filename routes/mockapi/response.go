package mockapi

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
	"mcpproxy/upstream"
)

// Response is one of an operation's responses, compiled.
type Response struct {
	*config.Response
	body    valueSchema
	headers []valueSchema
	// written is the document's first example that fits, or nil.
	written protocol.Raw
}

// NewResponse gives an empty success for nil.
func NewResponse(decl *config.Response) *Response {
	r := &Response{Response: cmp.Or(decl, &config.Response{Status: http.StatusOK})}
	r.body = compileSchema(r.Schema)
	for _, written := range r.Examples {
		if r.written == nil && r.body.fits(written.Value()) {
			r.written, r.body.written = written.JSON(), written.Value()
		}
	}
	for _, h := range r.Headers {
		r.headers = append(r.headers, compileSchema(h.Value))
	}
	return r
}

// compileSchema takes a schema that can't be read for none.
func compileSchema(rules *node.Node) valueSchema {
	if rules == nil {
		return valueSchema{}
	}
	compiled, err := schema.CompilePublished(rules.JSON())
	if err != nil {
		return valueSchema{}
	}
	return valueSchema{nodes: []*schema.Node{compiled.Root()}, maker: example.New(compiled)}
}

// Example gives a body as JSON, or nil if the response has none.
func (r *Response) Example(rng *rand.Rand) (protocol.Raw, error) {
	if r.written != nil || r.body.maker == nil {
		return r.written, nil
	}
	return r.body.maker.JSON(rng)
}

// thingSchema gives the schema of the thing, or of each of the things, that the operation replies with.
func (op *operation) thingSchema() valueSchema {
	switch body := op.response().body; {
	case op.list != nil:
		return op.listSchema().entry()
	case op.wrapper != "":
		return body.field(op.wrapper)
	default:
		return body
	}
}

func (op *operation) listSchema() valueSchema {
	if op.list.field != "" {
		return op.response().body.field(op.list.field)
	}
	return op.response().body
}

// send gives the response with a body, which may be nil. Known gives the true value of a header, or nil if it has
// none; a header that it does not know gets an example.
func (c *call) send(r *Response, body protocol.Raw, known func(name string) (any, bool)) *upstream.HTTPResponse {
	resp := &upstream.HTTPResponse{Status: r.Status, Header: http.Header{}}
	for i, h := range r.Headers {
		var v any
		ok := isOneOf(h.Key, "contenttype contentlength contentencoding transferencoding")
		if !ok && known != nil {
			v, ok = known(h.Key)
		}
		if !ok && plain(h.Key) == "link" {
			v = fmt.Sprintf(`<%s>; rel="self"`, c.url)
		} else if !ok {
			v = cmp.Or(r.headers[i].example(c.Rand), any("1"))
		}
		for _, value := range asList(v) {
			resp.Header.Add(h.Key, strings.Join(strings.Fields(text(value)), " "))
		}
	}
	if body == nil || r.Status == http.StatusNoContent {
		return resp
	}
	mediaType := "application/json"
	if content, isText := protocol.Unquote(body); isText && r.MediaType != "" && !strings.Contains(r.MediaType, "json") {
		// A made-up text is no image or XML, whatever the document calls it.
		body, mediaType = []byte(content), "text/plain; charset=utf-8"
	} else if strings.Contains(r.MediaType, "json") && !strings.Contains(r.MediaType, "*") {
		mediaType = r.MediaType
	}
	resp.Body = body
	resp.Header.Set("Content-Type", mediaType)
	return resp
}

// sendValue is send for a value. If that can't be made to fit, it sends an example.
func (c *call) sendValue(r *Response, v any, known func(string) (any, bool)) (*upstream.HTTPResponse, error) {
	if r.body.maker == nil {
		return c.sendExample(r, known)
	}
	v, ok := r.body.fit(v, c.Rand)
	if !ok {
		return c.sendExample(r, known)
	}
	return c.sendFitting(r, v, known)
}

// sendFitting is send for a value that is known to fit.
func (c *call) sendFitting(r *Response, v any, known func(string) (any, bool)) (*upstream.HTTPResponse, error) {
	body, err := r.body.maker.Encode(v)
	return c.send(r, body, known), err
}

func (c *call) sendExample(r *Response, known func(string) (any, bool)) (*upstream.HTTPResponse, error) {
	body, err := r.Example(c.Rand)
	if err != nil {
		return nil, upstream.BadReply(0, "can't be mocked: "+err.Error(), nil)
	}
	return c.send(r, body, known), nil
}

func (c *call) example() (*upstream.HTTPResponse, error) { return c.sendExample(c.op.response(), nil) }

// refusal is an error that the mocked service itself would give.
type refusal struct {
	// statuses has those that would do, the best first.
	statuses []int
	message  string
}

func (r *refusal) Error() string { return r.message }

func notFound(what string) error {
	return &refusal{[]int{http.StatusNotFound}, what + " was not found"}
}

func conflict(what string) error {
	return &refusal{[]int{http.StatusConflict, http.StatusUnprocessableEntity, http.StatusBadRequest}, what + " already exists"}
}

// failure gives the operation's response for an error status.
func (op *operation) failure(status int) *Response {
	known, ok := op.failures.Load(status)
	if !ok {
		known, _ = op.failures.LoadOrStore(status, NewResponse(cmp.Or(op.Failure(status), &config.Response{Status: status, Fallback: true})))
	}
	return known.(*Response)
}

// refuse gives the response for a refusal, in the document's own schema if it has one. It passes other errors on.
func (c *call) refuse(err error) (*upstream.HTTPResponse, error) {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return nil, err
	}
	r := c.op.failure(refused.statuses[0])
	for _, status := range refused.statuses[1:] {
		if other := c.op.failure(status); r.Fallback && !other.Fallback {
			r = other
		}
	}
	v := r.body.example(c.Rand)
	if v == nil {
		body, err := protocol.Marshal(map[string]any{"message": refused.message})
		return c.send(r, body, nil), err
	}
	return c.sendValue(r, describeError(r.body, v, r.Status, refused.message), nil)
}

// describeError puts the true status and message in an example of an error.
func describeError(f valueSchema, v any, status int, message string) any {
	switch v := v.(type) {
	case string:
		if f.fits(message) {
			return message
		}
	case []any:
		if len(v) > 0 {
			return []any{describeError(f.entry(), v[0], status, message)}
		}
	case map[string]any:
		for name, field := range v {
			switch {
			case isOneOf(name, "status statuscode code"):
				f.setFirst(v, name, status, fmt.Sprint(status))
			case isOneOf(name, "ok success"):
				f.setFirst(v, name, false)
			case isOneOf(name, "message detail title description error errors errormessage errormessages"):
				v[name] = describeError(f.field(name), field, status, message)
			}
		}
	}
	return v
}
