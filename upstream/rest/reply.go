package rest

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// ReadBody gives a reply's whole body, decompressed, and closes it.
func (e *Endpoint) ReadBody(resp *http.Response) ([]byte, error) {
	defer func() { _ = resp.Body.Close() }()
	// The reply to HEAD announces a length and has no body.
	if resp.Body == http.NoBody || resp.Request.Method == http.MethodHead {
		return nil, nil
	}
	var body []byte
	reader, size, err := decompress(resp)
	if err == nil {
		ctx := resp.Request.Context()
		body, err = budget.From(ctx).ReadAll(ctx, reader, size, e.Limit)
	}
	if budget.Refused(err) {
		return nil, err
	}
	if err != nil {
		return nil, e.ReadError(resp.StatusCode, err)
	}
	return body, nil
}

var errEncoding = errors.New("only gzip and deflate can be read")

// decompress undoes a Content-Encoding that net/http has left, since it did not ask for it. Size is -1 if unknown.
func decompress(resp *http.Response) (body io.Reader, size int64, err error) {
	switch strings.ToLower(resp.Header.Get("Content-Encoding")) {
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(resp.Body)
	case "deflate":
		// Some servers leave out the zlib wrapper, whose first byte names method 8.
		buffered := bufio.NewReader(resp.Body)
		if head, _ := buffered.Peek(1); len(head) == 1 && head[0]&0x0F == 8 {
			body, err = zlib.NewReader(buffered)
		} else {
			body = flate.NewReader(buffered)
		}
	case "br", "zstd", "compress":
		err = errEncoding
	default:
		return resp.Body, resp.ContentLength, nil
	}
	return body, -1, err
}

// ReadError classifies an error in reading a body.
func (e *Endpoint) ReadError(status int, err error) *upstream.Error {
	if errors.Is(err, errEncoding) {
		return upstream.BadReply(status, "sent a reply in a compression that was not asked for", err)
	}
	if errors.Is(err, protocol.ErrTooLarge) {
		return upstream.TooLarge(status, e.Limit)
	}
	return &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "sent a reply that is cut short or damaged", Status: status, Cause: err, Transient: true}
}

// Parse reads the body as "json", "xml", "text" or "bytes", or as its Content-Type says if as is empty.
// XML becomes JSON, in which the elements that asList names are always lists.
// A body that is not what it should be gives an *Error. The copies that it makes are charged to the account of ctx.
func Parse(ctx context.Context, r *upstream.HTTPResponse, as string, asList ...string) (upstream.Body, error) {
	content, contentType, err := mainContent(r, as)
	if err != nil {
		return upstream.Body{}, err
	}
	body := upstream.Body{MediaType: upstream.MediaType(contentType)}
	// An empty text or file is a value, but a reply that only acknowledges has none, whatever its label.
	if len(content) == 0 && (r.Status != http.StatusOK || r.Head || as == "" && body.MediaType == "") {
		return body, nil
	}
	if as == "" && body.MediaType == "" {
		as = sniffSyntax(content)
	}
	if as = cmp.Or(as, syntaxOf(body.MediaType)); as == "bytes" {
		body.Kind, body.Data = upstream.Bytes, content
		return body, nil
	}
	data, decoded, err := toUTF8(ctx, content, contentType, as == "text")
	if errors.Is(err, context.Canceled) || budget.Refused(err) {
		return upstream.Body{}, err
	} else if err != nil {
		return upstream.Body{}, upstream.BadReply(r.Status, fmt.Sprintf("sent text in %v; \"parse: bytes\" takes it as it is", err), nil)
	}
	if as != "xml" && !utf8.Valid(data) {
		if err := budget.Charge(ctx, len(data)); err != nil {
			return upstream.Body{}, err
		}
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	if as == "text" {
		body.Kind, body.Data = upstream.Text, data
		return body, nil
	}
	if data = bytes.Trim(data, " \t\r\n"); len(data) == 0 {
		return body, nil
	}
	if as == "xml" {
		working := xmlWorkingBytes(data)
		if err := budget.Charge(ctx, len(data)+working); err != nil {
			return upstream.Body{}, err
		}
		defer budget.From(ctx).Refund(working)
		if data, err = xmlToJSON(data, decoded, asList); errors.Is(err, errXMLDepth) || errors.Is(err, errXMLMixed) {
			return upstream.Body{}, upstream.BadReply(r.Status, fmt.Sprintf("sent %v; \"parse: text\" takes it as it is", err), nil)
		} else if err != nil {
			return upstream.Body{}, upstream.BadReply(r.Status, "sent a body that is not valid XML; \"parse: text\" takes it as it is", err)
		}
	} else if !isJSON(data) {
		return upstream.Body{}, upstream.BadReply(r.Status, "sent a body that is not valid JSON; \"parse: text\" takes it as it is", nil)
	}
	body.Kind, body.Data = upstream.JSON, data
	return body, nil
}

// mainContent gives what is to be parsed, and its Content-Type: the body, or else the XML or JSON that is the root of
// a multipart/related one.
func mainContent(r *upstream.HTTPResponse, as string) (content []byte, contentType string, err error) {
	whole := firstContentType(r.Header.Get("Content-Type"))
	if len(r.Body) == 0 || as == "text" || as == "bytes" || upstream.MediaType(whole) != "multipart/related" {
		return r.Body, whole, nil
	}
	if content, contentType, err = rootPart(r.Body, whole); err != nil {
		return nil, "", upstream.BadReply(r.Status, "sent a body that is not valid multipart/related; \"parse: bytes\" takes it as it is", err)
	}
	if syntax := cmp.Or(as, syntaxOf(upstream.MediaType(contentType))); syntax != "xml" && syntax != "json" {
		return r.Body, whole, nil
	}
	return content, contentType, nil
}

// firstContentType cuts a header at its first comma outside quotes. A server and its gateway may each set it, and
// something on the way join the two.
func firstContentType(header string) string {
	quoted := false
	for i := 0; i < len(header); i++ {
		switch c := header[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			return header[:i]
		}
	}
	return header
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

// sniffSyntax is for a body with no Content-Type.
func sniffSyntax(data []byte) string {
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
