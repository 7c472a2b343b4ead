package mask

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"mcpproxy/internal/protocol"
)

const (
	// gramSize is how many bytes of a text are looked up at a time.
	gramSize = 4
	// indexedBytes is how much of the start of each pattern is in the index.
	indexedBytes = 64
	// shortestInsideBase64 is the length from which a secret is looked for in the middle of longer base64.
	shortestInsideBase64 = 8
)

// Set is some secrets, indexed so that a search reads only a small part of a text. It is never changed.
//
// A pattern that is written with no escape covers one of the places that are a stride apart, so it is enough to look up
// the bytes there. Any other is found from its first escape, before which it is written plainly.
type Set struct {
	secrets  []string
	patterns []pattern
	// shortest is the length of the shortest pattern.
	shortest int
	// index is sorted by key. Each of its keys sets the bit of its hash in hashes, which rules out most others.
	index  []indexEntry
	hashes []uint64
	shift  uint8
	// hasSpace and hasQuote mean that "+", and `\"` and `\\`, can be escapes within a pattern.
	hasSpace, hasQuote bool
}

// pattern is a secret, or one of its forms in base64, in which a line may break anywhere.
type pattern struct {
	text     []byte
	isBase64 bool
}

// indexEntry says that a pattern has some bytes at an offset. The key is gramSize bytes, or, for the offsets
// that are too low for a gram to end at, one byte.
type indexEntry struct {
	key             uint32
	pattern, offset int32
}

// NewSet gives the set of those secrets that are long enough to mask in results, or nil if none is.
func NewSet(secrets ...string) *Set { return newSet(secrets, shortestInResults) }

func newSet(secrets []string, minimum int) *Set {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return len(secret) < minimum })
	if len(secrets) == 0 {
		return nil
	}
	slices.Sort(secrets)
	s := &Set{secrets: slices.Compact(secrets), shortest: len(secrets[0])}
	for _, secret := range s.secrets {
		s.add(pattern{text: []byte(secret)})
		for _, form := range base64Forms(secret) {
			s.add(pattern{text: []byte(form), isBase64: true})
		}
		s.hasSpace = s.hasSpace || strings.Contains(secret, " ")
		s.hasQuote = s.hasQuote || strings.ContainsAny(secret, `"\`)
	}
	slices.SortFunc(s.index, func(a, b indexEntry) int { return cmp.Compare(a.key, b.key) })
	// With 128 bits for each key, under one lookup in a hundred goes on to the index in vain.
	width := min(bits.Len(uint(len(s.index)*128)), 24)
	s.hashes, s.shift = make([]uint64, 1<<width/64), uint8(32-width)
	for _, e := range s.index {
		hash := s.hash(e.key)
		s.hashes[hash/64] |= 1 << (hash % 64)
	}
	return s
}

// Secrets gives what the set was made from. A nil set has none.
func (s *Set) Secrets() []string {
	if s == nil {
		return nil
	}
	return s.secrets
}

// base64Forms gives what a secret becomes in base64 of either alphabet: by itself, and at each of the three
// alignments within longer text, which may be a URL or JSON.
func base64Forms(secret string) []string {
	forms := []string{base64.RawStdEncoding.EncodeToString([]byte(secret))}
	if len(secret) >= shortestInsideBase64 {
		quoted := protocol.Quote(secret)
		inForm := url.QueryEscape(secret)
		for _, text := range slices.Compact([]string{inForm, strings.ReplaceAll(inForm, "+", "%20"), secret, string(quoted[1 : len(quoted)-1])}) {
			for before := range 3 {
				// The characters at either end also hold bits of the text around.
				whole := base64.RawStdEncoding.EncodeToString(append(make([]byte, before), text...))
				forms = append(forms, whole[(8*before+5)/6:8*(before+len(text))/6])
			}
		}
	}
	for _, form := range forms {
		forms = append(forms, strings.ReplaceAll(strings.ReplaceAll(form, "+", "-"), "/", "_"))
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

func (s *Set) add(p pattern) {
	id := int32(len(s.patterns))
	s.patterns, s.shortest = append(s.patterns, p), min(s.shortest, len(p.text))
	for offset := range gramSize - 1 {
		s.index = append(s.index, indexEntry{uint32(p.text[offset]), id, int32(offset)})
	}
	for offset := range min(len(p.text), indexedBytes) - gramSize + 1 {
		s.index = append(s.index, indexEntry{gram(p.text[offset:]), id, int32(offset)})
	}
}

func gram(data []byte) uint32 { return binary.LittleEndian.Uint32(data) }

func (s *Set) hash(key uint32) uint32 { return key * 0x9E3779B1 >> (s.shift % 32) }

func (s *Set) mayHave(key uint32) bool {
	hash := s.hash(key)
	return s.hashes[hash/64]&(1<<(hash%64)) != 0
}

// find adds the places of the set's secrets in data to found, in any order and perhaps more than once.
func (s *Set) find(found []span, data []byte) []span {
	if len(data) < s.shortest {
		return found
	}
	// A caller who picks both a credential and the text could make the search quadratic. Nothing else nears this bound.
	search := search{Set: s, data: data, found: found, budget: (len(data) + 4096) * (64 + len(s.patterns))}
	stride := min(s.shortest, indexedBytes) - gramSize + 1
	for at := 0; at+gramSize <= len(data); at += stride {
		if key := gram(data[at:]); s.mayHave(key) {
			search.lookUp(key, at)
		}
	}
	for at := range s.escapes(data) {
		search.tryEscape(at)
	}
	if search.budget < 0 {
		return append(found, span{0, len(data)})
	}
	return search.found
}

// search is one run of a Set over a text.
type search struct {
	*Set
	data  []byte
	found []span
	// budget is how many more bytes may be compared. When it runs out, all of the text counts as a secret.
	budget int
}

// try checks each pattern that has the key, on the guess that the key stands at this place.
func (s *search) try(key uint32, at int) {
	if s.mayHave(key) {
		s.lookUp(key, at)
	}
}

func (s *search) lookUp(key uint32, at int) {
	i, _ := slices.BinarySearchFunc(s.index, key, func(e indexEntry, key uint32) int { return cmp.Compare(e.key, key) })
	for ; i < len(s.index) && s.index[i].key == key && s.budget >= 0; i++ {
		start := at - int(s.index[i].offset)
		if start < 0 {
			continue
		}
		if end := s.match(s.patterns[s.index[i].pattern], start); end > 0 {
			s.found = append(s.found, span{start, end})
		}
	}
}

// tryEscape checks the patterns whose first escape could be at this place.
func (s *search) tryEscape(at int) {
	var r decodings
	r.read(s.data[at:], maxLayers)
	for _, c := range r.all() {
		if c.size > 1 {
			s.tryEscaped(c.value, at)
		}
	}
	switch c := r.last(); c.value {
	case '+':
		s.tryEscaped(' ', at)
	case '\r', '\n':
		if at >= gramSize {
			s.try(gram(s.data[at-gramSize:]), at-gramSize)
		}
		if c.value == '\r' {
			c.size = lineBreak(s.data[at:])
		}
		if at+c.size+gramSize <= len(s.data) {
			s.try(gram(s.data[at+c.size:]), at)
		}
	}
}

// tryEscaped checks the patterns that have this character here, and are written plainly before it.
func (s *search) tryEscaped(c rune, at int) {
	var encoded [utf8.UTFMax]byte
	utf8.EncodeRune(encoded[:], c)
	s.try(uint32(encoded[0]), at)
	if start := at - (gramSize - 1); start >= 0 {
		s.try(gram(s.data[start:])&0xFFFFFF|uint32(encoded[0])<<24, start)
	}
}

// match gives the end of a pattern that is written from start on, or 0 if it is not.
func (s *search) match(p pattern, start int) int {
	// An escape character may stand for itself, so there can be several ways to have come this far.
	const maxWays = 16
	ends, next := append(make([]int, 0, maxWays), start), make([]int, 0, maxWays)
	for rest := p.text; len(rest) > 0; {
		if len(ends) == 1 {
			same := plainPrefix(s.data[ends[0]:], rest)
			s.budget -= same + 1
			ends[0], rest = ends[0]+same, rest[same:]
			if len(rest) == 0 {
				break
			}
		}
		want, size := utf8.DecodeRune(rest)
		for _, at := range ends {
			if p.isBase64 && at > start {
				at += lineBreak(s.data[at:])
			}
			var r decodings
			r.read(s.data[at:], maxLayers)
			// A byte of a secret that is no UTF-8 may make a character with the bytes after it.
			if size == 1 && at < len(s.data) && s.data[at] == rest[0] {
				r.chars[0] = char{want, 1}
			}
			for _, c := range r.all() {
				// In a query, "+" stands for a space.
				fits := c.size > 0 && (c.value == want || c.value == '+' && want == ' ')
				if fits && len(next) < maxWays && !slices.Contains(next, at+c.size) {
					next = append(next, at+c.size)
				}
			}
		}
		if len(next) == 0 {
			return 0
		}
		s.budget -= len(ends)
		ends, next, rest = next, ends[:0], rest[size:]
	}
	return slices.Max(ends)
}

// plainPrefix counts the ASCII bytes with which both texts start, up to one that could begin an escape.
func plainPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] && a[n] < utf8.RuneSelf && !startsEscape(rune(a[n])) {
		n++
	}
	return n
}
