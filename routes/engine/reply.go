package engine

import (
	"context"
	"net/http"
	"net/url"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// Reply is what an upstream sent back. It is decoded only as far as expressions read it.
// It is sealed with a run's State, less the parts that no result is made from.
type Reply struct {
	// An HTTP reply has Status, Header, Body, URL and Page. It has Notes only if it may become the result.
	Status int           `json:"-"`
	Header http.Header   `json:"-"`
	Body   upstream.Body `json:",omitzero"`
	URL    *url.URL      `json:"-"`
	Notes  *Notes        `json:",omitzero"`
	Page   Page          `json:"-"`
	// EarlierTry is that of upstream.HTTPResponse.
	EarlierTry bool `json:"-"`
	// An MCP reply has Kind, that of the thing that was called, and the result's Fields and Meta.
	Kind         protocol.Kind   `json:",omitzero"`
	Fields, Meta protocol.Object `json:",omitzero"`
}

// Page is the URL that an HTTP reply came from. If a link led there, Link is that, and Base the URL that it started from.
type Page struct{ URL, Link, Base string }

// BaseOf gives the address from which a relative link starts, or nil for the upstream's own. Polling asks for one link
// again and again, and it must lead to the same place each time.
func (p Page) BaseOf(link string) *url.URL {
	if link == p.Link {
		p.URL = p.Base
	}
	if p.URL == "" {
		return nil
	}
	base, _ := url.Parse(p.URL) // it was written from one
	return base
}

// Value gives the selected parts of the reply as expressions see it, and charges for them.
func (p *Reply) Value(ctx context.Context, parts *protocol.Selection) (_ map[string]any, err error) {
	fields := make(map[string]any, 3)
	if p.Kind == "" {
		fields["status"] = p.Status
	}
	if parts.Keeps("headers") || parts.Keeps("links") || parts.Keeps("cookies") {
		fields["headers"] = HeaderValue(p.Header)
		if p.Header["Link"] != nil {
			fields["links"] = textMap(upstream.Links(p.Header, p.URL))
		}
		if p.Header["Set-Cookie"] != nil {
			fields["cookies"] = textMap(upstream.CookiesSet(p.Header))
		}
	}
	fields["body"], err = p.bodyParts(ctx, parts.Field("body"))
	return fields, err
}

func textMap(texts map[string]string) map[string]any {
	fields := make(map[string]any, len(texts))
	for name, text := range texts {
		fields[name] = text
	}
	return fields
}

// BodyValue decodes the body or the result, and charges for that.
func (p *Reply) BodyValue(ctx context.Context) (any, error) {
	return p.bodyParts(ctx, protocol.SelectAll)
}

func (p *Reply) bodyParts(ctx context.Context, parts *protocol.Selection) (any, error) {
	switch {
	case parts == nil:
		return nil, nil
	case p.Kind != "":
		fields, _, err := budget.DecodeFields(ctx, protocol.JoinMeta(p.Fields, p.Meta), parts)
		return fields, err
	case p.Body.Kind == upstream.JSON:
		v, _, err := budget.DecodeOnly(ctx, p.Body.Data, parts)
		return v, err
	case p.Body.Kind == upstream.Text:
		if err := budget.Charge(ctx, len(p.Body.Data)); err != nil {
			return nil, err
		}
	}
	return p.Body.Value()
}

// Size is about how many bytes the reply holds.
func (p *Reply) Size() int {
	if p.Kind == "" {
		return len(p.Body.Data)
	}
	return p.Fields.Size()
}

// Received makes a reply the latest one, and sets response if that is read.
func (r *Runner) Received(p *Reply) error {
	r.Last = p
	parts := r.Program.Reads.Parts.Field("response")
	if parts == nil {
		return nil
	}
	v, err := p.Value(r.Ctx, parts)
	r.Scope.Set("response", v)
	return err
}
