package protocol

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// The protocol's HTTP headers, spelt as net/http stores them.
const (
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderSession     = "Mcp-Session-Id"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	headerParamPrefix = "Mcp-Param-"
)

const base64Prefix, base64Suffix = "=?base64?", "?="

// NameField gives the param that Mcp-Name mirrors for a method, or "" if it has none.
func NameField(method string) string {
	switch method {
	case MethodCallTool, MethodGetPrompt:
		return "name"
	case MethodReadResource:
		return "uri"
	}
	return ""
}

// EncodeHeader writes text as the value of Mcp-Name or Mcp-Param-*.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#value-encoding
func EncodeHeader(text string) string {
	if _, wrapped := cutBase64(text); !wrapped && plainASCII(text) && text == strings.Trim(text, " \t") {
		return text
	}
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(text)) + base64Suffix
}

// decodeHeader undoes EncodeHeader.
func decodeHeader(value string) (string, error) {
	encoded, wrapped := cutBase64(value)
	if !wrapped {
		if !plainASCII(value) {
			return "", errors.New("it has characters that must be sent as base64")
		}
		return value, nil
	}
	text, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || !utf8.Valid(text) {
		return "", errors.New("it is not valid base64 of UTF-8 text")
	}
	return string(text), nil
}

func cutBase64(value string) (string, bool) {
	if rest, ok := strings.CutPrefix(value, base64Prefix); ok {
		return strings.CutSuffix(rest, base64Suffix)
	}
	return "", false
}

func plainASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' })
}

// CheckHeader gives the error for a request whose header does not mirror the value in its body.
func CheckHeader(header map[string][]string, name, want string) *Error {
	got, problem := mirroredValue(header, name)
	if problem == nil && got != want {
		return Errorf(CodeHeaderMismatch, "Header mismatch: %s is %.100q, but the body has %.100q", name, got, want)
	}
	return problem
}

func mirroredValue(header map[string][]string, name string) (string, *Error) {
	values := header[name]
	if len(values) != 1 {
		return "", Errorf(CodeHeaderMismatch, "Header mismatch: the request needs exactly one %s header", name)
	}
	if name == HeaderVersion || name == HeaderMethod {
		return values[0], nil
	}
	text, err := decodeHeader(values[0])
	if err != nil {
		return "", Errorf(CodeHeaderMismatch, "Header mismatch: %s is malformed: %v", name, err)
	}
	return text, nil
}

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
	mirror := Mirror{textproto.CanonicalMIMEHeaderKey(headerParamPrefix + name), path}
	types := schema.List("type")
	if types == nil {
		types = []Raw{schema.Get("type")}
	}
	switch {
	case !reachable || len(path) == 0:
		return fmt.Errorf("%s %q must be on a property, and not inside a list, a combinator or a $ref", mirrorKeyword, name)
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%s %q is not a valid header name", mirrorKeyword, name)
	case len(types) == 1 && string(types[0]) == `"null"`, slices.ContainsFunc(types, func(t Raw) bool {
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

// SetMirrors sets the headers for a call's arguments, and removes those of arguments that it lacks.
func SetMirrors(header map[string][]string, mirrors []Mirror, arguments Raw) {
	for _, m := range mirrors {
		if text, _, ok := m.value(arguments); ok {
			header[m.header] = []string{EncodeHeader(text)}
		} else {
			delete(header, m.header)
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
