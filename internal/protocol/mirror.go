package protocol

import (
	"bytes"
	"fmt"
	"net/textproto"
	"slices"
	"strconv"

	"golang.org/x/net/http/httpguts"
)

const mirrorKeyword = "x-mcp-header"

// Mirror is a tool's argument that a modern client repeats in an Mcp-Param-* header.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#custom-headers-from-tool-parameters
type Mirror struct {
	header string
	path   []string
}

// FindMirrors gives the mirrors of a tool's input schema, or the reason why clients would drop the tool.
func FindMirrors(inputSchema Raw) ([]Mirror, error) {
	var mirrors []Mirror
	err := findMirrors(inputSchema, nil, true, &mirrors)
	return mirrors, err
}

// findMirrors walks a schema, or a list of them. Reachable means that only "properties" led to it.
func findMirrors(raw Raw, path []string, reachable bool, found *[]Mirror) error {
	if !bytes.Contains(raw, []byte(mirrorKeyword)) {
		return nil
	}
	items, _ := ParseList(raw)
	for _, item := range items {
		if err := findMirrors(item, path, false, found); err != nil {
			return err
		}
	}
	schema, _ := ParseObject(raw)
	for _, m := range schema {
		var err error
		switch m.Name {
		case mirrorKeyword:
			err = addMirror(schema, path, reachable, found)
		case "default", "const", "enum", "examples":
		case "properties":
			for _, property := range schema.Object("properties") {
				if err == nil {
					err = findMirrors(property.Value, append(slices.Clip(path), property.Name), reachable, found)
				}
			}
		default:
			err = findMirrors(m.Value, path, false, found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addMirror(schema Object, path []string, reachable bool, found *[]Mirror) error {
	name := schema.Text(mirrorKeyword)
	mirror := Mirror{textproto.CanonicalMIMEHeaderKey(HeaderParamPrefix + name), path}
	types := schema.List("type")
	if types == nil {
		types = []Raw{schema.Get("type")}
	}
	switch {
	case !reachable || len(path) == 0:
		return fmt.Errorf("%s %q must be on a property, and not inside a list, a combinator or a $ref", mirrorKeyword, name)
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%s %q is not a valid header name", mirrorKeyword, name)
	case slices.ContainsFunc(types, func(t Raw) bool {
		return !slices.Contains([]string{`"string"`, `"integer"`, `"boolean"`, `"null"`}, string(t))
	}):
		return fmt.Errorf("%s %q needs a property of type string, integer or boolean", mirrorKeyword, name)
	case slices.ContainsFunc(*found, func(m Mirror) bool { return m.header == mirror.header }):
		return fmt.Errorf("%s %q is used twice", mirrorKeyword, name)
	}
	*found = append(*found, mirror)
	return nil
}

// value gives the argument as header text, and false if no header goes with it.
func (m Mirror) value(arguments Raw) (text string, numeric, ok bool) {
	for _, name := range m.path {
		object, _ := ParseObject(arguments)
		arguments = object.Get(name)
	}
	switch arguments.Kind() {
	case '0', 't', 'f':
		return string(arguments), arguments.Kind() == '0', true
	}
	text, ok = Unquote(arguments)
	return text, false, ok
}

// SetMirrors adds the headers for a call's arguments.
func SetMirrors(header map[string][]string, mirrors []Mirror, arguments Raw) {
	for _, m := range mirrors {
		if text, _, ok := m.value(arguments); ok {
			header[m.header] = []string{EncodeHeader(text)}
		}
	}
}

// CheckMirrors gives the error for a call whose headers and arguments disagree.
func CheckMirrors(header map[string][]string, mirrors []Mirror, arguments Raw) *Error {
	for _, m := range mirrors {
		want, numeric, ok := m.value(arguments)
		if !ok && header[m.header] != nil {
			return Errorf(CodeHeaderMismatch, "Header mismatch: %s is set, but the body has no such argument", m.header)
		}
		if got, _ := mirroredValue(header, m.header); !ok || numeric && sameNumber(got, want) {
			continue
		}
		if problem := CheckHeader(header, m.header, want); problem != nil {
			return problem
		}
	}
	return nil
}

// sameNumber compares within the range that the specification allows, in which a float64 is exact.
func sameNumber(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return errA == nil && errB == nil && x == y && x < 1<<53 && x > -(1<<53)
}
