package upstream

import (
	"bytes"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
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
		return string(b.Data), nil
	case Bytes:
		return b.Data, nil
	}
	return nil, nil
}

// Parse reads the body as "json", "text" or "bytes", or as its Content-Type says if as is empty.
// A body that is not what it should be gives an *Error.
func (r *HTTPResponse) Parse(as string) (Body, error) {
	contentType := r.Header.Get("Content-Type")
	body := Body{MediaType: mediaType(contentType)}
	if len(r.Body) == 0 {
		return body, nil
	}
	switch as {
	case "":
		body.Kind = kindOf(body.MediaType)
	case "json":
		body.Kind = JSON
	case "text":
		body.Kind = Text
	case "bytes":
		body.Kind = Bytes
	default:
		return Body{}, fmt.Errorf("a body can't be parsed as %q: use json, text or bytes", as)
	}
	if body.Data = r.Body; body.Kind == Bytes {
		return body, nil
	}
	var err error
	if body.Data, err = toUTF8(r.Body, contentType); err != nil {
		return Body{}, badReply(r.Status, "sent text in a charset that is not known; \"parse: bytes\" takes it as it is", err)
	}
	if body.Kind != JSON {
		return body, nil
	}
	if body.Data = bytes.Trim(body.Data, " \t\r\n"); len(body.Data) == 0 {
		return Body{MediaType: body.MediaType}, nil
	}
	if !jsontext.Value(body.Data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return Body{}, badReply(r.Status, "sent a body that is not valid JSON; \"parse: text\" takes it as it is", nil)
	}
	return body, nil
}

func mediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func kindOf(mediaType string) BodyKind {
	top, sub, _ := strings.Cut(mediaType, "/")
	// A suffix, as in problem+json, names the syntax.
	syntax := sub[strings.LastIndexByte(sub, '+')+1:]
	switch {
	case syntax == "json":
		return JSON
	case top == "text":
		return Text
	case top == "application":
		switch syntax {
		case "xml", "yaml", "x-yaml", "javascript", "x-ndjson", "x-www-form-urlencoded":
			return Text
		}
	}
	return Bytes
}

// toUTF8 decodes text by the charset of its Content-Type, UTF-8 by default. Bad bytes become U+FFFD.
func toUTF8(data []byte, contentType string) ([]byte, error) {
	if _, rest, _ := strings.Cut(contentType, ";"); rest != "" && !strings.EqualFold(strings.TrimSpace(rest), "charset=utf-8") {
		if _, params, _ := mime.ParseMediaType(contentType); params["charset"] != "" {
			encoding, err := htmlindex.Get(params["charset"])
			if err == nil {
				data, err = encoding.NewDecoder().Bytes(data)
			}
			if err != nil {
				return nil, fmt.Errorf("charset %.40q: %w", params["charset"], err)
			}
		}
	}
	if data = bytes.TrimPrefix(data, []byte("\uFEFF")); !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	return data, nil
}
