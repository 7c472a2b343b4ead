package mask

import (
	"bytes"
	"encoding/binary"
	"html"
	"iter"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxLayers is how many times a text may have been escaped. A URL inside another, in JSON that a result has as
// text, has four layers.
const maxLayers = 5

// startsEscape reports whether a character begins an escape in a URL, JSON or HTML.
func startsEscape(c rune) bool { return c == '%' || c == '\\' || c == '&' }

// char is a character, and how many bytes it was written with. The zero value is the end of the text.
type char struct {
	value rune
	size  int
}

// decodings has each character that one place in a text may stand for, as more and more layers of escapes are undone.
type decodings struct {
	chars [maxLayers + 1]char
	count int
}

func (r *decodings) all() []char { return r.chars[:r.count] }
func (r *decodings) last() char  { return r.chars[r.count-1] }

// read reads the first character of data, through some layers of escapes of any kind.
func (r *decodings) read(data []byte, layers int) {
	value, size := utf8.DecodeRune(data)
	r.chars[0], r.count = char{value, size}, 1
	for layer := 0; layer < layers && startsEscape(r.last().value); layer++ {
		escape, ok := escapeReader{data: data, size: r.last().size, layers: layer}, false
		switch r.last().value {
		case '%':
			value, ok = escape.percent()
		case '\\':
			value, ok = escape.backslash()
		case '&':
			value, ok = escape.entity()
		}
		if ok {
			r.chars[r.count] = char{value, escape.size}
			r.count++
		} else if !startsEscape(escape.latest) {
			return // it would fail on the same character with more layers undone
		}
	}
}

// lineBreak gives the size of the CR, LF or CRLF that data starts with, escaped or not, or 0.
func lineBreak(data []byte) (size int) {
	var r decodings
	for _, want := range "\r\n" {
		r.read(data[size:], maxLayers)
		if r.last().value == want {
			size += r.last().size
		}
	}
	return size
}

// escapeReader reads one escape, whose own characters may be escaped in the layers around it.
// Each method that names a kind of escape starts after its first character.
type escapeReader struct {
	data         []byte
	size, layers int
	// latest is the character that next gave last.
	latest rune
}

func (r *escapeReader) next() rune {
	if r.size < len(r.data) && (r.layers == 0 || !startsEscape(rune(r.data[r.size]))) {
		r.latest = rune(r.data[r.size])
		r.size++
		return r.latest
	}
	var inner decodings
	inner.read(r.data[r.size:], r.layers)
	r.latest, r.size = inner.last().value, r.size+inner.last().size
	return r.latest
}

func (r *escapeReader) hex(digits int) (value rune, ok bool) {
	for range digits {
		switch c := r.next(); {
		case '0' <= c && c <= '9':
			value = value<<4 | (c - '0')
		case 'a' <= c|0x20 && c|0x20 <= 'f':
			value = value<<4 | ((c | 0x20) - 'a' + 10)
		default:
			return 0, false
		}
	}
	return value, true
}

// percent reads as many escaped bytes as make one character.
func (r *escapeReader) percent() (rune, bool) {
	for encoded := make([]byte, 0, utf8.UTFMax); ; {
		b, ok := r.hex(2)
		encoded = append(encoded, byte(b))
		if !ok || utf8.FullRune(encoded) || r.next() != '%' {
			value, _ := utf8.DecodeRune(encoded)
			return value, ok && value != utf8.RuneError
		}
	}
}

func (r *escapeReader) backslash() (rune, bool) {
	if letter := r.next(); letter != 'u' {
		i := strings.IndexRune(`"\/'bfnrt`, letter)
		return rune("\"\\/'\b\f\n\r\t"[max(i, 0)]), i >= 0
	}
	value, ok := r.hex(4)
	if !ok || !utf16.IsSurrogate(value) {
		return value, ok
	}
	if r.next() != '\\' || r.next() != 'u' {
		return 0, false
	}
	low, ok := r.hex(4)
	return utf16.DecodeRune(value, low), ok
}

func (r *escapeReader) entity() (rune, bool) {
	const longest = len("&#x10FFFF;")
	for name := append(make([]byte, 0, longest), '&'); len(name) < longest; {
		c := r.next()
		name = append(name, byte(c))
		switch {
		case c == ';':
			if string(name) == "&amp;" {
				return '&', true // the usual one, at no cost
			}
			text := html.UnescapeString(string(name))
			value, size := utf8.DecodeRuneInString(text)
			return value, size == len(text)
		case c != '#' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z'):
			return 0, false
		}
	}
	return 0, false
}

// escapes gives each place in data where one of the set's patterns could have an escape or a line break.
func (s *Set) escapes(data []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		marks := "%&\n"
		if s.hasSpace {
			marks += "+"
		}
		for _, mark := range []byte(marks) {
			for at := 0; ; at++ {
				i := bytes.IndexByte(data[at:], mark)
				if i < 0 {
					break
				}
				at += i
				start := at
				if mark == '\n' && at > 0 && data[at-1] == '\r' {
					start--
				}
				if !yield(start) {
					return
				}
			}
		}
		for at := 0; ; at++ {
			at = s.nextBackslash(data, at)
			if at == len(data) || !yield(at) {
				return
			}
		}
	}
}

// nextBackslash gives the place of the next backslash that matters to the set, or the end of data.
func (s *Set) nextBackslash(data []byte, at int) int {
	for {
		i := bytes.IndexByte(data[at:], '\\')
		if i < 0 {
			return len(data)
		}
		at += i
		if s.hasQuote || at+1 == len(data) || data[at+1] != '"' {
			return at
		}
		at = skipEscapedQuotes(data, at+1)
	}
}

// skipEscapedQuotes passes over text for as long as a quote follows each backslash, give or take a few bytes.
// JSON that is sent as text has such a pair every ten bytes or so, and stopping at each would cost as much as
// the rest of the call, so this looks at eight bytes at a time.
func skipEscapedQuotes(data []byte, at int) int {
	const ones = 0x0101010101010101
	// other has the top bit set in each byte that is a backslash with no quote after it, and perhaps in others.
	other := func(text []byte) uint64 {
		backslash := binary.LittleEndian.Uint64(text) ^ '\\'*ones
		quote := binary.LittleEndian.Uint64(text[1:]) ^ '"'*ones
		return (backslash - ones) &^ backslash & (quote + 0x7F*ones)
	}
	for ; at+33 <= len(data); at += 32 {
		if block := data[at : at+33]; (other(block)|other(block[8:])|other(block[16:])|other(block[24:]))&(0x80*ones) != 0 {
			break
		}
	}
	return at
}
