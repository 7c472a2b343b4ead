package expr

import (
	"net/url"
	"strings"
)

// UnsafeValueError is a value that would change which resource a URL path names. Its message holds nothing
// of the config, so it may be shown to the caller.
type UnsafeValueError struct{ reason string }

func (e *UnsafeValueError) Error() string { return "a value in the URL path " + e.reason }

// segments only marks its text for URLPath. A list stands for its items with slashes between.
func segments(v any) any {
	list, ok := v.([]any)
	if !ok {
		return toText(v)
	}
	parts := make([]string, len(list))
	for i, item := range list {
		parts[i] = must(Text(item))
	}
	return strings.Join(parts, "/")
}

// URLPath gives the template as an escaped URL path, in which each value stays inside one segment.
func (t *Template) URLPath(s *Scope) (string, error) {
	parts := t.parts
	if parts == nil {
		parts = []part{{value: t}}
	}
	path := pathWriter{out: make([]byte, 0, 128)}
	for _, p := range parts {
		if p.value == nil {
			path.literal(p.literal)
			continue
		}
		if styled := p.value.styled; styled != nil {
			if err := path.styled(styled, s); err != nil {
				return "", err
			}
			continue
		}
		text, err := p.value.Text(s)
		if err != nil {
			return "", err
		}
		for p.segments {
			segment, rest, more := strings.Cut(text, "/")
			if !more {
				break
			}
			path.value(segment)
			path.literal("/")
			text = rest
		}
		path.value(text)
	}
	if path.endSegment(); path.err != nil {
		return "", path.err
	}
	return string(path.out), nil
}

type pathWriter struct {
	out []byte
	// start is where the open segment begins, and filled is whether a value went into it.
	start  int
	filled bool
	err    *UnsafeValueError
}

func (w *pathWriter) value(text string) { w.escaped(url.PathEscape(text)) }

func (w *pathWriter) styled(call *styled, s *Scope) error {
	v, err := call.value.Eval(s)
	if err != nil {
		return err
	}
	// PathEscape leaves "=" alone, which is a delimiter here.
	text, err := call.text(v, func(item string) string { return strings.ReplaceAll(url.PathEscape(item), "=", "%3D") })
	w.escaped(text)
	return call.value.blame(err)
}

func (w *pathWriter) escaped(text string) {
	if text == "" {
		w.err = &UnsafeValueError{"is empty"}
	}
	w.out, w.filled = append(w.out, text...), true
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

func (w *pathWriter) endSegment() {
	if segment := w.out[w.start:]; w.filled && len(segment) <= len("%2e%2e") {
		// Everything written is well escaped, so this can't fail.
		if text, _ := url.PathUnescape(string(segment)); text == "." || text == ".." {
			w.err = &UnsafeValueError{`can't be "." or ".."`}
		}
	}
	w.start, w.filled = len(w.out)+1, false
}
