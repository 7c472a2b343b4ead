package routes

import (
	"net/http"
	"net/url"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// reply is what an upstream answered. It is decoded only as far as expressions read it.
type reply struct {
	// An HTTP reply has status, header and body.
	status int
	header http.Header
	body   upstream.Body
	page   page
	// An MCP reply has result, and the kind of thing that was called.
	result *upstream.Result
	kind   protocol.Kind
}

// page is where an HTTP reply came from, and the link that led there with the address that it started from, if any did.
type page struct {
	url, base *url.URL
	link      string
}

// baseOf gives the address from which a relative link starts. Polling asks for one link again and again, and it
// must lead to the same place each time.
func (p page) baseOf(link string) *url.URL {
	if link == p.link {
		return p.base
	}
	return p.url
}

// value gives the reply as expressions see it.
func (p *reply) value(body, headers bool) (_ any, err error) {
	fields := make(map[string]any, 3)
	if p.result == nil {
		fields["status"] = p.status
	}
	if headers {
		fields["headers"] = HeaderValue(p.header)
	}
	if body {
		fields["body"], err = p.bodyValue()
	}
	return fields, err
}

func (p *reply) bodyValue() (any, error) {
	if p.result == nil {
		return p.body.Value()
	}
	return protocol.JoinMeta(p.result.Fields, p.result.Meta).Map()
}

// received makes a reply the latest one.
func (r *run) received(p *reply) error {
	r.last = p
	reads := &r.route.body.reads
	if !reads.response {
		return nil
	}
	if !reads.wholeBody && reads.responseBody && p.body.Kind == upstream.JSON {
		p = p.narrowed(reads.bodyKeys)
	}
	v, err := p.value(reads.responseBody, reads.responseHeaders)
	r.scope.Set("response", v)
	return err
}

// narrowed gives a reply with only some fields of its JSON body, since skipping the rest costs far less than decoding it.
func (p *reply) narrowed(keys []string) *reply {
	fields, err := protocol.ParseObject(p.body.Data)
	if err != nil {
		return p
	}
	narrow := *p
	narrow.body.Data = fields.Filter(func(name string) bool { return slices.Contains(keys, name) }).Raw()
	return &narrow
}

// undecoded gives the reply's body as an answer's value, leaving JSON as it came.
func (p *reply) undecoded() (any, error) {
	switch {
	case p == nil || p.result == nil && p.body.Kind == upstream.Empty:
		return map[string]any{}, nil
	case p.result != nil:
		return p.result.Fields.Raw(), nil
	case p.body.Kind == upstream.JSON:
		return protocol.Raw(p.body.Data), nil
	}
	return p.body.Value()
}

func (p *reply) size() int64 {
	if p.result != nil {
		return int64(p.result.Fields.Size())
	}
	return int64(len(p.body.Data))
}
