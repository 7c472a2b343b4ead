// Package mask finds secrets in text, however they are escaped or encoded, and puts stars in their place.
package mask

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"mcpproxy/internal/protocol"
)

// Stars is what stands in place of a secret.
const Stars = "***"

const (
	// shortest is the length under which masking would only garble text, and tell the secret by where it does.
	shortest = 4
	// shortestInResults is the same for results, in which a short secret is too likely to be ordinary data as well.
	shortestInResults = 12
	// renewalsKept is how many of the latest credentials from one source are masked.
	renewalsKept = 4
)

// Masker knows the secrets of one process. Its own methods mask for logs and errors. The zero value knows none.
type Masker struct {
	mu         sync.Mutex // guards configured and obtained, and orders writes to sets
	configured Credentials
	obtained   map[string][]Credentials
	sets       atomic.Pointer[sets]

	// base, unless nil, is the Masker that this one adds to.
	base *Masker
}

type sets struct{ all, inResults *Set }

// Add makes secrets known for good: one that a reload removed may still be valid somewhere.
func (m *Masker) Add(secrets ...string) { m.AddCredentials(Credentials{Secrets: secrets}) }

// AddCredentials is Add for values of both kinds.
func (m *Masker) AddCredentials(c Credentials) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.configured = Credentials{union(m.configured.Secrets, c.Secrets), union(m.configured.Suspected, c.Suspected)}
	m.compile()
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Obtained makes known what a login or a token endpoint gave, until that source has given several more.
func (m *Masker) Obtained(source string, c Credentials) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.obtained == nil {
		m.obtained = map[string][]Credentials{}
	}
	earlier := m.obtained[source]
	m.obtained[source] = append(earlier[max(len(earlier)+1-renewalsKept, 0):], c)
	m.compile()
}

func (m *Masker) compile() {
	all, secrets := m.configured.All(), slices.Clone(m.configured.Secrets)
	for _, kept := range m.obtained {
		for _, c := range kept {
			all, secrets = append(all, c.All()...), append(secrets, c.Secrets...)
		}
	}
	m.sets.Store(&sets{all: newSet(all, shortest), inResults: NewSet(secrets...)})
}

// With gives a masker that also hides some values in logs and errors, and leaves m as it is.
func (m *Masker) With(values ...string) *Masker {
	if len(values) == 0 {
		return m
	}
	more := &Masker{base: m}
	more.sets.Store(&sets{all: newSet(values, shortest)})
	return more
}

// InResults gives the secrets that no result may hold. It is nil if there are none.
func (m *Masker) InResults() *Set {
	if m.base != nil {
		return m.base.InResults()
	}
	if now := m.sets.Load(); now != nil {
		return now.inResults
	}
	return nil
}

// Filter gives what masks logs and errors now.
func (m *Masker) Filter() (filter Filter) {
	for ; m != nil; m = m.base {
		if now := m.sets.Load(); now != nil {
			filter = filter.With(now.all)
		}
	}
	return filter
}

// Text is Filter.Text.
func (m *Masker) Text(text string) string { return m.Filter().Text(text) }

// Bytes is Filter.Bytes.
func (m *Masker) Bytes(data []byte) []byte { return m.Filter().Bytes(data) }

// JSON is Filter.JSON.
func (m *Masker) JSON(raw protocol.Raw) protocol.Raw { return m.Filter().JSON(raw) }

// Error masks an error's message and data.
func (m *Masker) Error(e *protocol.Error) *protocol.Error {
	return &protocol.Error{Code: e.Code, Message: m.Text(e.Message), Data: m.JSON(e.Data), Refusal: e.Refusal}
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
