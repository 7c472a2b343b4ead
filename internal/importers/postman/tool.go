package postman

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// tool is one request while it is converted.
type tool struct {
	*importer
	name, method string
	server       server
	// auth is its upstream's, or nil.
	auth           protocol.Object
	urlPath        string
	query, headers protocol.Object
	content        content
	description    string
	mock           protocol.Raw

	params     []*param
	paramNames importers.Names
	// byVariable has the param of each {{variable}} by its name, and of each path variable as ":name".
	byVariable map[string]*param
}

// convert gives nil for a request that is left out.
func (im *importer) convert(e *entry) *tool {
	t := &tool{importer: im, name: e.Name, method: e.Method, paramNames: importers.Names{}, byVariable: map[string]*param{}}
	r := e.item.Request
	if r.URL.origin+r.URL.path == "" || !httpguts.ValidHeaderFieldName(e.Method) {
		t.note("requests with no URL or no valid method are left out", t.name)
		return nil
	}
	at, rest, login := t.locate(r.URL)
	t.credentials.origin = at.origin // before the path, which may hold a credential too
	t.server, t.urlPath = at, t.path(rest)
	t.authenticate(cmp.Or(e.auth, login, &auth{kind: "noauth"}))
	query := slices.DeleteFunc(t.decoded(rest.query), func(p pair) bool { return t.query.Get(string(p.Key)) != nil })
	for _, field := range t.fields(query, inQuery) {
		t.query = t.query.With(field.Name, field.Value)
	}
	t.addHeaders(r.Header)
	t.addBody(e)
	t.description = t.describe(e)
	t.mock = t.savedResponse(e.item.Response)
	if r.Proxy != nil || r.Certificate != nil {
		t.note("proxies and client certificates are left out", t.name)
	}
	return t
}

// connectionHeaders are those that the HTTP client writes.
var connectionHeaders = []string{"host", "content-length", "connection", "keep-alive", "transfer-encoding", "accept-encoding", "te", "trailer", "upgrade", "proxy-connection"}

func (t *tool) addHeaders(all pairs) {
	fromAuth := slices.Clone(t.headers)
	if t.auth != nil {
		fromAuth = append(fromAuth, protocol.Member{Name: "Authorization"})
	}
	for _, h := range all {
		name := strings.TrimSpace(t.variables.expand(string(h.Key), always))
		value := strings.TrimSpace(strings.Map(spaceForControl, string(h.Value)))
		t.credentials.hide(name, value, inSetting) // so that it is hidden elsewhere, even if this header is left out
		t.credentials.markOwn(value)
		switch {
		case name == "" || !t.isFixedName(name):
		case slices.ContainsFunc(fromAuth, func(m protocol.Member) bool { return strings.EqualFold(m.Name, name) }):
		case h.Disabled:
			t.note("disabled headers are left out", name)
		case slices.Contains(connectionHeaders, strings.ToLower(name)):
			t.note("headers that the connection sets are left out", name)
		default:
			value = t.setting(name, value)
			if earlier := t.header(name); earlier != "" && strings.EqualFold(name, "Cookie") {
				value = earlier + "; " + value
			} else if earlier != "" {
				value = earlier + ", " + value
			}
			t.setHeader(name, value)
		}
	}
}

func spaceForControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

func (t *tool) header(name string) string {
	for _, h := range t.headers {
		if strings.EqualFold(h.Name, name) {
			return t.headers.Text(h.Name)
		}
	}
	return ""
}

func (t *tool) removeHeader(name string) {
	t.headers = slices.DeleteFunc(t.headers, func(h protocol.Member) bool { return strings.EqualFold(h.Name, name) })
}

func (t *tool) setHeader(name, value string) {
	if !httpguts.ValidHeaderFieldName(name) || slices.Contains(connectionHeaders, strings.ToLower(name)) {
		t.note("headers whose name is not valid are left out", t.name)
		return
	}
	t.removeHeader(name)
	t.headers = t.headers.WithText(name, strings.TrimSpace(strings.Map(spaceForControl, value)))
}

func (t *tool) addBody(e *entry) {
	b, declared := e.item.Request.Body, t.header("Content-Type")
	if b.Disabled || !e.keepsBody && slices.Contains([]string{"GET", "HEAD", "COPY", "PURGE", "UNLOCK"}, t.method) {
		if b.Raw != "" || b.GraphQL.Query != "" || len(b.URLEncoded)+len(b.FormData) > 0 {
			t.note("bodies that Postman would not send are left out", t.name)
		}
		return
	}
	if t.content = t.body(b, declared); t.content.value == nil {
		return
	}
	if mediaType := cmp.Or(declared, t.content.mediaType); mediaType == t.content.impliedType() || t.content.key == "multipart" {
		t.removeHeader("Content-Type")
	} else if mediaType != "" {
		t.setHeader("Content-Type", mediaType)
	}
}

// maxProse is about how many bytes of a description are kept. Many are a whole page of documentation.
const maxProse = 600

// prose gives a description with no credential in it, cut after the last paragraph, line or sentence that fits.
func (t *tool) prose(description string) string {
	description = strings.TrimSpace(t.credentials.redact(strings.ReplaceAll(description, "\r\n", "\n")))
	if len(description) <= maxProse {
		return description
	}
	t.note("long descriptions are cut short", fmt.Sprintf("those over %d bytes", maxProse))
	for _, end := range []string{"\n\n", "\n", ". ", " "} {
		if i := strings.LastIndex(description[:maxProse], end); i > 0 {
			return strings.TrimSpace(description[:i+1])
		}
	}
	return strings.ToValidUTF8(description[:maxProse], "")
}

// describe starts with the request's folders and name, which may be all that says what it does.
func (t *tool) describe(e *entry) string {
	title := t.credentials.redact(strings.Join(append(slices.Clone(e.Tags), e.ID), " / "))
	details := t.prose(string(cmp.Or(e.item.Request.Description, e.item.Description)))
	return cmp.Or(strings.TrimSpace(title+"\n\n"+details), e.Name)
}

// route gives the tool as a config has it.
func (t *tool) route(upstream string) protocol.Raw {
	step := protocol.Object{}.WithText("upstream", upstream)
	implied := "GET"
	if t.content.value != nil {
		implied = "POST"
	}
	if t.method != implied {
		step = step.WithText("method", t.method)
	}
	step = step.WithText("path", cmp.Or(t.urlPath, "/")).With("query", importers.NonEmpty(t.query)).
		With("headers", importers.NonEmpty(t.headers)).With(t.content.key, t.content.value)
	params := protocol.Object{}
	for _, p := range t.params {
		params = append(params, protocol.Member{Name: p.name, Value: p.schema()})
	}
	return protocol.Object{}.WithText("description", importers.Literal(t.description)).With("annotations", importers.Annotations(t.method).JSON()).
		With("params", params.Raw()).With("http", step.Raw()).With("mock", t.mock).Raw()
}
