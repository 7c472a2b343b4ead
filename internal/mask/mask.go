// Package mask keeps secrets out of logs and errors.
package mask

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"html"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"mcpproxy/internal/protocol"
)

// Stars is what stands in place of a secret.
const Stars = "***"

// shortest is the length under which masking would only garble text, and tell the secret by where it does.
const shortest = 4

// Masker knows the secrets of one process. The zero value knows none.
type Masker struct {
	mu      sync.Mutex // guards known, and orders writes to current
	known   map[string]bool
	current atomic.Pointer[spellings]
	recent  recent
	// outer, unless nil, masks first, so that a value from a caller can't break up one of its secrets.
	outer *Masker
}

// With gives a masker that knows more secrets, and leaves m as it is.
func (m *Masker) With(secrets ...string) *Masker {
	if len(secrets) == 0 {
		return m
	}
	inner := &Masker{outer: m}
	inner.Use(secrets...)
	return inner
}

// spellings is every way in which the known secrets are likely to be written, longest first.
type spellings struct {
	forms    [][]byte
	replacer *strings.Replacer
}

// Add makes secrets known for good: one that a reload removed may still be valid somewhere.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil {
		m.known = map[string]bool{}
	}
	before := len(m.known)
	for _, secret := range secrets {
		if len(secret) >= shortest {
			for _, form := range spell(secret) {
				m.known[form] = true
			}
		}
	}
	if len(m.known) == before {
		return
	}
	next := &spellings{}
	for form := range m.known {
		next.forms = append(next.forms, []byte(form))
	}
	slices.SortFunc(next.forms, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range next.forms {
		pairs = append(pairs, string(form), Stars)
	}
	next.replacer = strings.NewReplacer(pairs...)
	m.current.Store(next)
}

func spell(secret string) []string {
	inJSON := func(text string) string {
		quoted := protocol.Quote(text)
		return string(quoted[1 : len(quoted)-1])
	}
	return []string{
		secret, inJSON(secret), inJSON(inJSON(secret)), strings.ReplaceAll(inJSON(secret), "/", `\/`),
		strings.NewReplacer("&", `\u0026`, "<", `\u003c`, ">", `\u003e`).Replace(inJSON(secret)),
		url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret),
		base64.RawStdEncoding.EncodeToString([]byte(secret)),
	}
}

// Text gives text with every secret replaced.
func (m *Masker) Text(text string) string {
	if m.outer != nil {
		text = m.outer.Text(text)
	}
	if s := m.current.Load(); s != nil {
		text = s.replacer.Replace(text)
	}
	if m.recent.used.Load() {
		return string(m.recent.mask([]byte(text)))
	}
	return text
}

// Bytes is Text for bytes. It gives data itself when there is nothing to replace.
func (m *Masker) Bytes(data []byte) []byte {
	if m.outer != nil {
		data = m.outer.Bytes(data)
	}
	s := m.current.Load()
	if s != nil && slices.ContainsFunc(s.forms, func(form []byte) bool { return bytes.Contains(data, form) }) {
		data = []byte(s.replacer.Replace(string(data)))
	}
	return m.recent.mask(data)
}

// JSON masks a JSON value. If a secret was part of its syntax, such as a bare number, the result is a string.
func (m *Masker) JSON(raw protocol.Raw) protocol.Raw {
	masked := protocol.Raw(m.Bytes(raw))
	if bytes.Equal(masked, raw) || masked.IsValid() {
		return masked
	}
	return protocol.Quote(string(masked))
}

// Error masks an error's message and data.
func (m *Masker) Error(e *protocol.Error) *protocol.Error {
	return &protocol.Error{Code: e.Code, Message: m.Text(e.Message), Data: m.JSON(e.Data)}
}

// Writer masks each write to w. A secret that is split over two writes is missed, so give it whole lines.
func (m *Masker) Writer(w io.Writer) io.Writer { return writer{m, w} }

type writer struct {
	masker *Masker
	out    io.Writer
}

func (w writer) Write(line []byte) (int, error) {
	_, err := w.out.Write(w.masker.Bytes(line))
	return len(line), err
}
