package config

import (
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// synonyms returns the keys that a word from the protocol or from other tools may have meant, best first.
func synonyms(name string) []string {
	const table = `
		inputschema input inputs parameters arguments args paramsschema schema : params query
		outputschema output returns resultschema : result
		response reply return returns answer result output : respond
		body payload data : json respond
		error throw raise : fail
		catch onfailure : on_error
		when condition : if
		foreach for loop : each
		wait delay : sleep every
		interval : every
		set vars variables constants : let data
		notification emit : notify
		do actions pipeline : steps
		items over : in
		as var : name
		name id : method as tool
		desc summary help : description instructions
		description : instructions
		baseurl endpoint uri address host : url listen
		url uri endpoint : path public_url
		port addr bind : listen
		backends services servers mcpservers targets : upstreams
		backend service server target : upstream
		routes handlers : methods
		imports import : include
		packs plugins uses : use
		logging logger : log
		authentication : auth
		ssl https : tls
		certfile certificate : cert
		keyfile privatekey : key
		kind transport : type
		verb : method
		status : code ok_status
		msg text : message
		params parameters : query
		path : file
		cors origins : allowed_origins
		hosts : allowed_hosts`
	var keys []string
	name = node.FoldName(name)
	for line := range strings.Lines(table) {
		if words, meant, _ := strings.Cut(line, ":"); slices.Contains(strings.Fields(words), name) {
			keys = append(keys, strings.Fields(meant)...)
		}
	}
	return keys
}

// unknownKey reports f, which s lacks, and returns the key of s that was probably meant, if any.
func (d *decoder) unknownKey(f node.Field, s *shape) string {
	hint, meant := d.suggest(f.Key, s)
	where := "in " + d.path()
	if len(d.pathParts) == 1 {
		where = "at the top level"
	}
	d.failf(f.Pos, hint, "unknown key %q %s", f.Key, where)
	return meant
}

func (d *decoder) suggest(name string, s *shape) (hint, meant string) {
	names := s.keyNames()
	near := node.Nearest(name, names)
	if near != "" && node.FoldName(near) == node.FoldName(name) {
		return node.Suggestion(near), near
	}
	for _, synonym := range synonyms(name) {
		if s.key(synonym) != nil {
			return node.Suggestion(synonym), synonym
		}
	}
	if above := d.levelAbove(name, 1); above != "" {
		if below := levelBelow(name, s, 1); len(below) > 0 {
			return fmt.Sprintf("%q belongs under %s; if you meant the key of %s, indent it less", name, orList(below), above), ""
		}
		return indentLess(name, above), ""
	}
	if near != "" {
		return node.Suggestion(near), near
	}
	if below := levelBelow(name, s, 2); len(below) > 0 {
		return fmt.Sprintf("%q belongs under %s", name, orList(below)), ""
	}
	if above := d.levelAbove(name, len(d.pathParts)); above != "" {
		return indentLess(name, above), ""
	}
	switch {
	case strings.Contains(name, "/") && s.key("methods") != nil:
		return "a method belongs under methods", ""
	case strings.Contains(name, "/") && d.section() == "methods":
		return "if this is another method, indent it as far as the one before", ""
	case s.key("with") != nil:
		return fmt.Sprintf("a pack's params go under with, as in with: {%s: …}", name), ""
	case len(names) == 0:
		return "write " + d.path() + ": " + s.wanted(), ""
	}
	return "the keys here are " + strings.Join(names, ", "), ""
}

func indentLess(name, above string) string {
	return fmt.Sprintf("%q is a key of %s: indent it less", name, above)
}

// levelAbove gives the path of the nearest enclosing struct that has a key called name, or "". It looks at limit of them at most.
func (d *decoder) levelAbove(name string, limit int) string {
	if d.isJSON {
		return ""
	}
	for i := len(d.pathParts) - 2; i >= 0 && limit > 0; i-- {
		if s := d.pathParts[i].shape; s.key(name) != nil {
			return pathOf(d.pathParts[:i+1])
		} else if s.form == structForm {
			limit--
		}
	}
	return ""
}

// levelBelow returns the nearest places under s, at most depth keys down, that have a key called name.
func levelBelow(name string, s *shape, depth int) []string {
	var near, far []string
	for _, k := range s.keys {
		inner, place := k.shape, k.name
		if inner.form == mapForm {
			place += ".NAME"
		}
		if inner.elem != nil {
			inner = inner.elem
		}
		if inner.key(name) != nil {
			near = append(near, place)
		} else if depth > 1 {
			for _, deeper := range levelBelow(name, inner, depth-1) {
				far = append(far, place+"."+deeper)
			}
		}
	}
	if near == nil {
		near = far
	}
	return near[:min(len(near), 3)]
}
