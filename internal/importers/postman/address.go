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
	parts := urlParts.FindStringSubmatch(importers.EscapePassword(strings.TrimSpace(raw)))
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
	// Postman takes a "/" in a password for the start of the path.
	if whole := a.origin + a.path; u.Auth.User == "" && importers.EscapePassword(whole) != whole {
		parsed := parseAddress(whole)
		a.origin, a.path = parsed.origin, parsed.path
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

var originWithLogin = regexp.MustCompile(`(?s)^([^:/]*://)?(.*)(@.*)$`)

// locate divides a request's URL between its upstream and its step. Login is nil unless the URL names a user.
func (t *tool) locate(a address) (at server, rest address, login *auth) {
	origin := t.variables.expand(a.origin, always)
	if parts := originWithLogin.FindStringSubmatch(a.origin); parts != nil {
		// The login keeps its variables, which become secrets, and whose values may have any character.
		origin = t.variables.expand(parts[1], always) + importers.EscapeDelimiters(parts[2]) + t.variables.expand(parts[3], always)
	}
	base := parseAddress(origin)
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
	segments := strings.Split(t.fillPath(a.path), "/")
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

var (
	// basePathStart matches what may stand before a variable that is still part of the base URL.
	basePathStart = regexp.MustCompile(`(?i)^(?:/|api|rest|v\d[\w.]*)*$`)
	apiVersion    = regexp.MustCompile(`(?i)^v\d[\w.]*$`)
)

// fillPath puts in the variables that are a fixed part of a path. In a write those are only a base path and the API's
// version, since any other, such as a file's path or a package's version, says what to act on.
func (t *tool) fillPath(path string) string {
	path = t.variables.expand(path, t.variables.isCompound)
	if importers.IsReadOnly(t.method) {
		return t.variables.expand(path, t.variables.isPartOfPath)
	}
	isData, inBase := map[string]bool{}, true
	segments := strings.Split(strings.TrimRight(path, "/"), "/")
	for i, segment := range segments {
		for _, match := range reference.FindAllStringSubmatch(segment, -1) {
			if i == len(segments)-1 || !inBase && !apiVersion.MatchString(string(t.variables[match[1]].Value)) {
				isData[match[1]] = true
			}
		}
		inBase = inBase && basePathStart.MatchString(t.variables.expand(segment, t.variables.isPartOfPath))
	}
	return t.variables.expand(path, func(name string) bool { return t.variables.isPartOfPath(name) && !isData[name] })
}

// pathVariable makes a param that is required, so that a call which forgets it does not act on the saved example.
func (t *tool) pathVariable(name string, variables pairs) string {
	saved, _ := variables.find(name)
	value := t.credentials.hide(name, t.variables.expand(string(saved.Value), t.variables.isCompound), inData)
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
		return importers.Expression("segments(" + importers.Param(p.name) + ")")
	}
	return importers.Expression(importers.Param(p.name))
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

// unescapeQuery gives text as the service reads it in a query, since Postman sends escapes and plus signs as they are.
func unescapeQuery(saved string) string {
	return escapes.ReplaceAllStringFunc(saved, func(match string) string {
		bytes, _ := url.QueryUnescape(match) // the pattern matches only valid escapes
		return strings.ToValidUTF8(bytes, "\uFFFD")
	})
}

// decoded gives a query with no escapes, apart from those in the saved values of its params.
func (t *tool) decoded(query pairs) (plain pairs) {
	hasEscapes := func(name string) bool {
		return t.variables.isCompound(name) && escapes.MatchString(string(t.variables[name].Value))
	}
	for _, p := range query {
		p.Key = text(unescapeQuery(t.variables.expand(string(p.Key), always)))
		p.Value = text(outsideReferences(t.variables.expand(string(p.Value), hasEscapes), unescapeQuery))
		plain = append(plain, p)
	}
	return plain
}

// hostName gives a name for the upstream of a server other than the main one.
func (s server) hostName() string {
	_, host, _ := strings.Cut(s.origin, "://")
	return strings.ToLower(importers.CleanName(host))
}
