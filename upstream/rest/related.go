package rest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"regexp"
	"strings"
)

// xopInclude matches the element that stands for an attachment in MTOM. Its group is the attachment's id.
var xopInclude = regexp.MustCompile(`<(?:[\w.-]+:)?Include\s[^<>]*?href\s*=\s*["']cid:([^"'<>]+)["'][^<>]*?(?:/>|>\s*</(?:[\w.-]+:)?Include\s*>)`)

// rootPart gives the main part of a multipart/related body (RFC 2387), and its Content-Type. Each attachment that it
// includes stands in its place as base64, as it would without MTOM.
func rootPart(body []byte, contentType string) (root []byte, rootType string, err error) {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		return nil, "", err
	}
	start, found := contentID(params["start"]), false
	attachments := map[string][]byte{}
	for parts := multipart.NewReader(bytes.NewReader(body), params["boundary"]); ; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means that the body is cut short
			break
		} else if err != nil {
			return nil, "", err
		}
		data, err := readPart(part)
		if err != nil {
			return nil, "", err
		}
		if id := contentID(part.Header.Get("Content-Id")); !found && (start == "" || id == start) {
			root, rootType, found = data, part.Header.Get("Content-Type"), true
		} else {
			attachments[id] = data
		}
	}
	if !found {
		return nil, "", errors.New("it has no root part")
	}
	return includeAttachments(root, attachments), rootType, nil
}

func contentID(text string) string { return strings.Trim(text, "<> ") }

// readPart undoes base64. Package multipart has undone quoted-printable.
func readPart(part *multipart.Part) ([]byte, error) {
	if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
		return io.ReadAll(base64.NewDecoder(base64.StdEncoding, part))
	}
	return io.ReadAll(part)
}

// includeAttachments uses each one only once, so that a small reply can't become a huge one.
func includeAttachments(root []byte, attachments map[string][]byte) []byte {
	if len(attachments) == 0 {
		return root
	}
	return xopInclude.ReplaceAllFunc(root, func(element []byte) []byte {
		id, err := url.PathUnescape(string(xopInclude.FindSubmatch(element)[1]))
		data, ok := attachments[id]
		if err != nil || !ok {
			return element
		}
		delete(attachments, id)
		return base64.StdEncoding.AppendEncode(nil, data)
	})
}
