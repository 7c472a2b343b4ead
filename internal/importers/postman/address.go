package postman

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"

	"mcpproxy/internal/importers"
)

// address is a request's URL, with its variables still in it.
type address struct {
	// origin is all before the path. A variable in it may hold the start of the path too.
	origin, path     string
	query, variables pairs
}

var urlParts = regexp.MustCompile(`(?s)^((?:[^/?#]*://)?[^/?#]*)([^?#]*)(?:\?([^#]*))?`)

func parseAddress(raw string) address {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(raw))
	return address{origin: parts[1], path: parts[2], query: parseQuery(parts[3])}
}

func parseQuery(raw string) (query pairs) {
	for field := range strings.SplitSeq(raw, "&") {
		if name, value, _ := strings.Cut(field, "="); name != "" {
			query = append(query, pair{Key: text(name), Value: text(value)})
		}
	}
	return query
}

func (a *address) UnmarshalJSON(data []byte) error {
	var u struct {
		Raw, Protocol, Port text
		Host, Path          lines
		Query, Variable     pairs
		Auth                struct{ User, Password text }
	}
	var err error
	if data[0] == '"' {
		err = u.Raw.UnmarshalJSON(data)
	} else {
		err = json.Unmarshal(data, &u)
	}
	// Postman sends what the parts say, even where raw differs.
	if len(u.Host)+len(u.Path) == 0 {
		*a = parseAddress(string(u.Raw))
		a.variables = u.Variable
		return err
	}
	*a = address{origin: strings.Join(u.Host, "."), query: u.Query, variables: u.Variable}
	if u.Auth.User != "" {
		a.origin = string(u.Auth.User+":"+u.Auth.Password) + "@" + a.origin
	}
	if u.Protocol != "" {
		a.origin = strings.TrimSuffix(string(u.Protocol), "://") + "://" + a.origin
	}
	if u.Port != "" {
		a.origin += ":" + string(u.Port)
	}
	if len(u.Path) > 0 {
		a.path = "/" + strings.TrimPrefix(strings.Join(u.Path, "/"), "/")
	}
	return err
}

// server is where an upstream is.
type server struct {
	// origin has a scheme and a host, unless a variable with no value keeps them unknown.
	origin, path string
}

func (s server) url() *url.URL {
	parsed, err := url.Parse(s.origin)
	if err != nil {
		parsed = &url.URL{}
	}
	parsed.Path, parsed.RawPath = unescapePath(s.path), s.path
	return parsed
}

// locate divides a request's URL between its upstream and its step. Login is nil unless the URL names a user.
func (t *tool) locate(a address) (at server, rest address, login *auth) {
	base := parseAddress(t.variables.expand(a.origin, always))
	scheme, host, found := strings.Cut(base.origin, "://")
	if !found {
		scheme, host = "http", base.origin
	}
	if i := strings.LastIndex(host, "@"); i >= 0 {
		user, password, _ := strings.Cut(unescapePath(host[:i]), ":")
		host, login = host[i+1:], &auth{"basic", pairs{{Key: "username", Value: text(user)}, {Key: "password", Value: text(password)}}}
	}
	at = server{origin: t.credentials.hideInText(scheme + "://" + host), path: strings.TrimSuffix(base.path, "/")}
	if hidden := t.credentials.hideInText(at.path); reference.MatchString(hidden) || a.path == "" {
		at.path, a.path = "", base.path+a.path
	}
	a.query = append(base.query, a.query...)
	return at, a, login
}

// path gives the step's path. A segment such as :id or :id.json is a path variable.
func (t *tool) path(a address) string {
	segments := strings.Split(t.variables.expand(a.path, t.variables.isPartOfPath), "/")
	for i, segment := range segments {
		name, _, _ := strings.Cut(strings.TrimPrefix(segment, ":"), ".")
		if !strings.HasPrefix(segment, ":") || name == "" || strings.Contains(name, "{{") {
			segments[i] = t.template(t.credentials.hideInText(segment), inPath)
			continue
		}
		segments[i] = t.pathVariable(name, a.variables) + t.template(t.credentials.hideInText(segment[1+len(name):]), inPath)
	}
	return strings.Join(segments, "/")
}

// pathVariable makes a param that is required, so that a call which forgets it does not act on the saved example.
func (t *tool) pathVariable(name string, variables pairs) string {
	saved, _ := variables.find(name)
	value := t.credentials.hide(name, t.variables.expand(string(saved.Value), t.variables.isPartOfPath), inData)
	if reference.MatchString(value) {
		return t.template(value, place{isPath: true, description: string(saved.Description)})
	}
	p := t.byVariable[":"+name]
	if p == nil {
		p = textParam(name, unescapePath(value), string(saved.Description))
		t.byVariable[":"+name] = p
		t.add(p)
	}
	if p.example != nil && strings.Contains(value, "/") {
		return expression("segments(" + importers.Param(p.name) + ")")
	}
	return expression(importers.Param(p.name))
}

var unsafeInPath = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^\w!$&'()*+,;=:@~./-]`)

// escapePath keeps the escapes that a path has already. It escapes braces, and so all that could open an expression.
func escapePath(path string) string {
	return unsafeInPath.ReplaceAllStringFunc(path, func(match string) string {
		if len(match) == 3 && match[0] == '%' {
			return match
		}
		return url.PathEscape(match)
	})
}

func unescapePath(path string) string {
	plain, _ := url.PathUnescape(path) // one that can't be read is taken as it is
	return cmp.Or(plain, path)
}

var escapes = regexp.MustCompile(`(?:%[0-9A-Fa-f]{2})+|\+`)

// decoded gives a query as the service reads it, since Postman sends its escapes and plus signs as they are.
// A variable whose value has any is filled in, so that they are not escaped twice.
func (t *tool) decoded(query pairs) (plain pairs) {
	hasEscapes := func(name string) bool { return escapes.MatchString(string(t.variables[name].Value)) }
	decode := func(saved text) text {
		return text(escapes.ReplaceAllStringFunc(t.variables.expand(string(saved), hasEscapes), func(match string) string {
			bytes, _ := url.QueryUnescape(match) // the pattern matches only valid escapes
			return strings.ToValidUTF8(bytes, "\uFFFD")
		}))
	}
	for _, p := range query {
		p.Key, p.Value = decode(p.Key), decode(p.Value)
		plain = append(plain, p)
	}
	return plain
}

// hostName gives a name for the upstream of a server other than the main one.
func (s server) hostName() string {
	_, host, _ := strings.Cut(s.origin, "://")
	return strings.ToLower(importers.CleanName(host))
}
