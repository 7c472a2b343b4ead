package upstream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/internal/protocol"
)

// BodyKind is what a reply's body holds.
type BodyKind int

// The kinds of body.
const (
	Empty BodyKind = iota
	JSON
	Text
	Bytes
)

// Body is a reply's body, checked but not decoded, so that one which is only passed along costs little.
type Body struct {
	Kind BodyKind
	// Data is valid UTF-8 for JSON and Text. It may share memory with the reply.
	Data []byte
	// MediaType is the Content-Type in lower case, without parameters.
	MediaType string
}

// Value decodes the body: nil, a JSON value, a string or a []byte.
func (b Body) Value() (any, error) {
	switch b.Kind {
	case JSON:
		return protocol.Decode(b.Data)
	case Text:
		// Nothing writes to a body once it is read, and a copy would double a large one.
		return unsafe.String(unsafe.SliceData(b.Data), len(b.Data)), nil
	case Bytes:
		return b.Data, nil
	}
	return nil, nil
}

// Parse reads the body as "json", "xml", "text" or "bytes", or as its Content-Type says if as is empty.
// XML becomes JSON, in which the elements that asList names are always lists.
// A body that is not what it should be gives an *Error.
func (r *HTTPResponse) Parse(as string, asList ...string) (Body, error) {
	// A server and its gateway may each set the header, and something on the way join the two.
	contentType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ",")
	body := Body{MediaType: mediaType(contentType)}
	if len(r.Body) == 0 {
		return body, nil
	}
	if as == "" && body.MediaType == "" {
		as = syntaxIn(r.Body)
	}
	if as = cmp.Or(as, syntaxOf(body.MediaType)); as == "bytes" {
		body.Kind, body.Data = Bytes, r.Body
		return body, nil
	}
	data, decoded, err := toUTF8(r.Body, contentType, as == "text")
	if err != nil {
		return Body{}, badReply(r.Status, fmt.Sprintf("sent text in %v; \"parse: bytes\" takes it as it is", err), nil)
	}
	if as != "xml" && !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	if as == "text" {
		body.Kind, body.Data = Text, data
		return body, nil
	}
	if data = bytes.Trim(data, " \t\r\n"); len(data) == 0 {
		return body, nil
	}
	if as == "xml" {
		if data, err = xmlToJSON(data, decoded, asList); errors.Is(err, errXMLDepth) {
			return Body{}, badReply(r.Status, fmt.Sprintf("sent %v; \"parse: text\" takes it as it is", err), nil)
		} else if err != nil {
			return Body{}, badReply(r.Status, "sent a body that is not valid XML; \"parse: text\" takes it as it is", err)
		}
	} else if !isJSON(data) {
		return Body{}, badReply(r.Status, "sent a body that is not valid JSON; \"parse: text\" takes it as it is", nil)
	}
	body.Kind, body.Data = JSON, data
	return body, nil
}

func mediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func syntaxOf(mediaType string) string {
	top, sub, _ := strings.Cut(mediaType, "/")
	// A suffix, as in problem+json, names the syntax.
	switch syntax := sub[strings.LastIndexByte(sub, '+')+1:]; {
	case syntax == "json":
		return "json"
	case top != "text" && top != "application":
		return "bytes"
	case syntax == "xml" && sub != "xhtml+xml":
		return "xml"
	case top == "text" || slices.Contains([]string{"xml", "yaml", "x-yaml", "javascript", "x-ndjson", "x-www-form-urlencoded"}, syntax):
		return "text"
	}
	return "bytes"
}

// syntaxIn is for a body with no Content-Type.
func syntaxIn(data []byte) string {
	switch text := bytes.TrimLeft(data, "\uFEFF \t\r\n"); {
	case !utf8.Valid(data):
		return "bytes"
	case len(text) > 0 && (text[0] == '{' || text[0] == '[') && isJSON(text):
		return "json"
	}
	return "text"
}

func isJSON(data []byte) bool {
	return jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
