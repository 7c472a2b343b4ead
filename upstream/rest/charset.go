package rest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"mime"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"mcpproxy/internal/budget"
)

// charsetOf gives the charset that a Content-Type names, or "". file(1) says "binary" where it can't tell.
func charsetOf(contentType string) string {
	if !strings.Contains(contentType, ";") {
		return ""
	}
	_, params, _ := mime.ParseMediaType(contentType)
	if label := strings.ToLower(params["charset"]); label != "binary" {
		return label
	}
	return ""
}

// encodingOf knows the names that browsers do, and IANA's.
func encodingOf(label string) (encoding.Encoding, error) {
	if found, err := htmlindex.Get(label); err == nil {
		return found, nil
	}
	if found, _ := ianaindex.IANA.Encoding(label); found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("a charset that is not known, %.40q", label)
}

// toUTF8 decodes text by its byte order mark or the charset of its Content-Type, and reports whether it had either.
// Prose that has neither and is not UTF-8 is read as a browser would: by its meta tag, or else as windows-1252.
func toUTF8(ctx context.Context, data []byte, contentType string, prose bool) (_ []byte, decoded bool, err error) {
	label := charsetOf(contentType)
	if len(data) == 0 || bytes.HasPrefix(data, []byte("\uFEFF")) {
		label = "utf-8"
	} else if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) || label == "" && prose && !utf8.Valid(data) {
		_, label, _ = charset.DetermineEncoding(data, "")
	}
	if label != "" && label != "utf-8" {
		from, err := encodingOf(label)
		if err == nil {
			err = budget.Charge(ctx, 2*len(data))
		}
		if err == nil {
			data, err = from.NewDecoder().Bytes(data)
		}
		if err != nil {
			return nil, false, err
		}
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), label != "", nil
}

var escapedRunes = regexp.MustCompile(`(%[89A-F][0-9A-F])+`)

// Transcode gives UTF-8 text, or a form with such text escaped in it, in the charset that a Content-Type names.
func Transcode(body []byte, contentType string, form bool) ([]byte, error) {
	label := charsetOf(contentType)
	if label == "" || label == "utf-8" {
		return body, nil
	}
	// To a browser ISO-8859-1 means windows-1252, which is right for reading but has characters that a server would misread.
	to, err := ianaindex.IANA.Encoding(label)
	if to == nil {
		if to, err = encodingOf(label); err != nil {
			return nil, fmt.Errorf("the Content-Type names %w", err)
		}
	}
	if form {
		body = escapedRunes.ReplaceAllFunc(body, func(escaped []byte) []byte {
			text, _ := url.QueryUnescape(string(escaped)) // the pattern matches only whole escapes
			text, failed := to.NewEncoder().String(text)
			err = cmp.Or(err, failed)
			return []byte(url.QueryEscape(text))
		})
	} else {
		body, err = to.NewEncoder().Bytes(body)
	}
	if err != nil {
		return nil, fmt.Errorf("the body has a character that its charset, %s, lacks", label)
	}
	return body, nil
}
