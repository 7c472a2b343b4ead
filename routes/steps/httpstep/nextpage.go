package httpstep

import (
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// maxLinkChanges bounds the work that one link can cause.
const maxLinkChanges = 32

// positionName matches the usual names of the query value that says where a page starts.
var positionName = regexp.MustCompile(`(?i)^\$?(page|(page|next|next.?page|pagination|skip)\W?_?(number|num|no|index|token)\]?)$|` +
	`cursor|offset|marker|continuation|^\$?(skip|after|start(ing)?_?(at|after|index)?|(since|max)_id)$`)

// nextArguments gives the arguments with which the route asks for the page that a link leads to, or nil if it finds
// none. From is the address of the present page. The link's origin does not count, since a service behind a gateway
// often gets its own wrong.
func (s *step) nextArguments(r *engine.Runner, from *url.URL, link string) protocol.Raw {
	to, err := url.Parse(link)
	// GitHub leads from /repos/OWNER/NAME/issues to /repositories/ID/issues, so only the end of the path must stay.
	if err != nil || from == nil || path.Base("/"+to.Path) != path.Base("/"+from.Path) {
		return nil
	}
	input := r.Input // decoding changes it, and concurrent steps share the invocation's
	if !r.Program.Reads.Params || input.Decode(r.Ctx) != nil || input.Value == nil {
		return nil
	}
	sent := from.Query()
	wanted, err := url.ParseQuery(strings.ReplaceAll(to.RawQuery, ";", "%3B"))
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(wanted)), func(name string) bool { return slices.Equal(wanted[name], sent[name]) })
	if err != nil || len(changed) > maxLinkChanges {
		return nil
	}
	search := &argumentSearch{step: s, runner: r, args: input.Value, matched: url.Values{}}
	var moved, ignored bool
	for _, name := range changed {
		switch {
		case search.match(name, wanted[name]):
			moved = moved || positionName.MatchString(name)
		case sent.Has(name):
			return nil
		default:
			ignored = true
		}
	}
	// What the link adds and the route can't send is taken for the service's defaults, but only beside a new position.
	if len(search.matched) == 0 || ignored && !moved {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if !wanted.Has(name) && to.Path == from.Path {
			search.match(name, nil) // one that the route must send stays
		}
	}
	args := maps.Clone(search.args)
	maps.DeleteFunc(args, func(name string, _ any) bool { return r.Input.IsPinned(name) })
	raw, _ := protocol.Marshal(args) // all of it came as JSON or text
	return raw
}

// argumentSearch changes a call's arguments until the step sends the query that is wanted. Each guess is tested by
// building the request, so no expression has to be inverted, and nothing is offered that would not work.
type argumentSearch struct {
	*step
	runner *engine.Runner
	// args is replaced, never changed. Matched has the query values that it is known to give.
	args    map[string]any
	matched url.Values
}

// match looks for arguments that give a name of the query these values, or leave it out if there are none.
func (a *argumentSearch) match(name string, values []string) bool {
	if namesCredential(name) || a.runner.ErrorMasker().Filter().Finds([]byte(strings.Join(values, " "))) {
		return false
	}
	a.matched[name] = values
	for _, source := range a.sources(name) {
		if a.runner.Input.IsPinned(source[0]) {
			continue
		}
		for _, value := range candidateValues(values) {
			if args := withValue(a.args, source, value); a.sendsMatched(args) {
				a.args = args
				return true
			}
		}
	}
	delete(a.matched, name)
	return false
}

func (a *argumentSearch) sendsMatched(args map[string]any) bool {
	if a.params != nil && a.params.Checker(a.runner.Ctx).Validate(args) != nil {
		return false
	}
	fork := a.runner.Fork(a.runner.Ctx)
	defer fork.Release()
	fork.Scope.Set("params", args)
	req, err := a.Request(fork)
	if err != nil {
		return false
	}
	query, _ := url.ParseQuery(req.Query) // the step has escaped it
	for name, values := range a.matched {
		if !slices.Equal(query[name], values) {
			return false
		}
	}
	return true
}

// sources gives the paths within the route's params that a name of the query may get its value from.
func (s *step) sources(name string) [][]string {
	found := querySources(s.query, name)
	if s.operation == nil {
		return found
	}
	for _, argument := range querySources(s.operation.step.query, name) {
		if s.operation.params == nil {
			found = append(found, argument)
		} else {
			found = append(found, fieldSources(s.operation.params, argument)...)
		}
	}
	return found
}

// querySources is fieldSources for a name that may also stand for a key of a map: as page[number] does, or by itself.
func querySources(query *template.Template, name string) [][]string {
	found := fieldSources(query, []string{name})
	if keys := strings.FieldsFunc(name, func(r rune) bool { return r == '[' || r == ']' }); len(keys) > 1 {
		found = append(found, fieldSources(query, keys)...)
	}
	for key, field := range query.Fields() {
		if field.Explodes() {
			found = append(found, fieldSources(query, []string{key, name})...)
		}
	}
	return found
}

// fieldSources gives the paths within params that may fill a path within a map, which may be nil.
func fieldSources(fields *template.Template, keys []string) (found [][]string) {
	if fields == nil {
		return nil
	}
	value := fields.Template
	if fields.Keys() != nil {
		if value, keys = maps.Collect(fields.Fields())[keys[0]], keys[1:]; value == nil {
			return nil
		}
	}
	for _, read := range value.Reads() {
		if source := slices.Concat(read[1:], keys); read[0] == "params" && len(source) > 0 {
			found = append(found, source)
		}
	}
	return found
}

// candidateValues gives the values that may have been written as these texts, the likeliest first.
func candidateValues(texts []string) []any {
	typed := func(texts []string) []any {
		values := protocol.Items(texts)
		for i, text := range texts {
			if v, err := protocol.Decode([]byte(text)); err == nil && v != nil {
				values[i] = v
			}
		}
		return values
	}
	switch len(texts) {
	case 0:
		return []any{nil}
	case 1:
		items := strings.Split(texts[0], ",")
		return []any{typed(texts)[0], texts[0], typed(items), protocol.Items(items)}
	}
	return []any{typed(texts), protocol.Items(texts)}
}

// withValue gives a copy of a map with a value at a path, or with nothing there if the value is nil.
func withValue(fields map[string]any, keys []string, value any) map[string]any {
	changed := make(map[string]any, len(fields)+1)
	maps.Copy(changed, fields)
	switch inner, _ := fields[keys[0]].(map[string]any); {
	case len(keys) > 1:
		changed[keys[0]] = withValue(inner, keys[1:], value)
	case value == nil:
		delete(changed, keys[0])
	default:
		changed[keys[0]] = value
	}
	return changed
}
