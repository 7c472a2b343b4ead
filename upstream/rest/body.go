package rest

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"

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
		body, err = protocol.ReadAll(reader, size, e.Limit)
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
