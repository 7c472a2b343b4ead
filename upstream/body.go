package upstream

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/htmlindex"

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
	contentType := r.Header.Get("Content-Type")
	body := Body{MediaType: mediaType(contentType)}
	if len(r.Body) == 0 {
		return body, nil
	}
	if as = cmp.Or(as, syntaxOf(body.MediaType)); as == "bytes" {
		body.Kind, body.Data = Bytes, r.Body
		return body, nil
	}
	data, decoded, err := toUTF8(r.Body, contentType)
	if err != nil {
		return Body{}, badReply(r.Status, "sent text in a charset that is not known; \"parse: bytes\" takes it as it is", err)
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
		if data, err = xmlToJSON(data, decoded, asList); err != nil {
			return Body{}, badReply(r.Status, "sent a body that is not valid XML; \"parse: text\" takes it as it is", err)
		}
	} else if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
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

// toUTF8 decodes text by its byte order mark or the charset of its Content-Type, and reports whether it had either.
func toUTF8(data []byte, contentType string) (_ []byte, decoded bool, err error) {
	var label string
	if strings.Contains(contentType, ";") {
		_, params, _ := mime.ParseMediaType(contentType)
		label = params["charset"]
	}
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		_, label, _ = charset.DetermineEncoding(data, "")
	}
	if label != "" && !strings.EqualFold(label, "utf-8") {
		encoding, err := htmlindex.Get(label)
		if err == nil {
			data, err = encoding.NewDecoder().Bytes(data)
		}
		if err != nil {
			return nil, false, fmt.Errorf("charset %.40q: %w", label, err)
		}
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), label != "", nil
}
