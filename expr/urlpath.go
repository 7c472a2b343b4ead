package expr

import (
	"bytes"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// UnsafeValueError is a value that would not arrive as it is, or would change which resource a URL path names. Its message holds nothing
// of the config, so it may be shown to the caller.
type UnsafeValueError struct {
	reason string
	// Slash means that it has a slash or backslash. Escaping is not enough, since many servers decode a path before they route it.
	Slash bool
}

func (e *UnsafeValueError) Error() string { return e.reason }

// segments only marks its text for URLPath. A list stands for its items with slashes between.
func segments(v any) any {
	list, ok := v.([]any)
	if !ok {
		return toText(v)
	}
	return strings.Join(mapItems(list, func(item any) string { return must(Text(item)) }), "/")
}

// URLPath gives the template as an escaped URL path, in which each value stays inside one segment.
// With encodedSlashes, a value's slashes are escaped where they would otherwise be refused.
func (t *Template) URLPath(s *Scope, encodedSlashes bool) (string, error) {
	parts := t.parts
	if parts == nil {
		parts = []part{{value: t}}
	}
	path := pathWriter{out: make([]byte, 0, 128), encodedSlashes: encodedSlashes}
	for _, p := range parts {
		if p.value == nil {
			path.literal(p.literal)
		} else if err := path.part(p, s); err != nil {
			return "", err
		}
	}
	return path.finish()
}

// Link gives the template as a URL, whole or relative. A value that stands for a whole link, path or query is left as
// it is, like what is known at load. Any other is escaped for the path or the query, as URLPath would.
func (t *Template) Link(s *Scope, encodedSlashes bool) (string, error) {
	if !t.Mixed() {
		return t.Text(s)
	}
	link := pathWriter{encodedSlashes: encodedSlashes}
	for _, p := range t.parts {
		text, err := p.literal, error(nil)
		switch {
		case p.value == nil:
		case p.value.constant || wholePartFollows.Match(link.out):
			text, err = p.value.Text(s)
		case bytes.ContainsAny(link.out, "?#"):
			text, err = p.value.Text(s)
			text = EscapeQuery(text)
		default:
			err = link.part(p, s)
		}
		if err != nil {
			return "", err
		}
		for _, c := range []byte(text) {
			if c == '/' || c == '?' || c == '#' {
				link.endSegment()
			}
			link.out = append(link.out, c)
		}
	}
	return link.finish()
}

// EscapeQuery escapes a name or value of a query. A space becomes %20, which every service reads: only in a form is "+" sure to mean one.
func EscapeQuery(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// wholePartFollows matches a URL so far if what follows is a whole link, path or query.
var wholePartFollows = regexp.MustCompile(`^$|^\w+://[^/?#]+$|[?&]$`)

type pathWriter struct {
	out []byte
	// start is where the open segment begins, and hasValue is whether a value went into it.
	start    int
	hasValue bool
	// encodedSlashes means that the server tells %2F from a separator.
	encodedSlashes bool
	err            *UnsafeValueError
}

func (w *pathWriter) finish() (string, error) {
	w.endSegment()
	if w.err != nil {
		return "", w.err
	}
	return string(w.out), nil
}

// part writes the value of one expression.
func (w *pathWriter) part(p part, s *Scope) error {
	if p.value.styled != nil {
		return w.styled(p.value.styled, s)
	}
	text, err := p.value.Text(s)
	if err != nil {
		return err
	}
	for p.segments && strings.Contains(text, "/") {
		segment, rest, _ := strings.Cut(text, "/")
		w.value(segment)
		w.literal("/")
		text = rest
	}
	if p.value.constant {
		w.escaped(url.PathEscape(text)) // its slashes are the author's
	} else {
		w.value(text)
	}
	return nil
}

// escape escapes a value of the call.
func (w *pathWriter) escape(text string) string {
	if !w.encodedSlashes && strings.ContainsAny(text, `/\`) {
		w.err = &UnsafeValueError{fmt.Sprintf("a value in the URL path can't hold a slash or backslash, as %.100q does", text), true}
	}
	return url.PathEscape(text)
}

func (w *pathWriter) value(text string) { w.escaped(w.escape(text)) }

func (w *pathWriter) styled(call *styleCall, s *Scope) error {
	v, err := call.value.Eval(s)
	if err != nil {
		return err
	}
	// PathEscape leaves "=" alone, which is a delimiter here.
	text, err := call.text(v, func(item string) string { return strings.ReplaceAll(w.escape(item), "=", "%3D") })
	w.escaped(text)
	return call.value.withSource(err)
}

func (w *pathWriter) escaped(text string) {
	if text == "" {
		w.err = &UnsafeValueError{reason: "a value in the URL path is empty"}
	}
	w.out, w.hasValue = append(w.out, text...), true
}

// literal writes the author's text, keeping the escapes that it already has.
func (w *pathWriter) literal(text string) {
	const hex = "0123456789ABCDEFabcdef"
	for i := range len(text) {
		switch c := text[i]; {
		case c == '/':
			w.endSegment()
			w.out = append(w.out, c)
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9',
			strings.IndexByte("-._~!$&'()*+,;=:@", c) >= 0,
			c == '%' && i+2 < len(text) && strings.Trim(text[i+1:i+3], hex) == "":
			w.out = append(w.out, c)
		default:
			w.out = append(w.out, '%', hex[c>>4], hex[c&15])
		}
	}
}

// endSegment refuses dots that a value has made. A server may split a segment at its escaped slashes, and may drop
// what follows a ";".
func (w *pathWriter) endSegment() {
	if w.hasValue && w.err == nil {
		segment, _ := url.PathUnescape(string(w.out[w.start:])) // a bad escape of the author's fails later
		for piece := range strings.FieldsFuncSeq(segment, func(c rune) bool { return c == '/' || c == '\\' }) {
			if name, _, _ := strings.Cut(piece, ";"); name == "." || name == ".." {
				w.err = &UnsafeValueError{reason: `a value in the URL path can't be "." or ".."`}
			}
		}
	}
	w.start, w.hasValue = len(w.out)+1, false
}
