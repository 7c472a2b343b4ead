package protocol

import (
	"bytes"
	"math"
	"math/bits"
)

// Size is about how many bytes of memory a decoded value takes, with all that is inside it.
func Size(v any) int { return SizeUpTo(v, math.MaxInt) }

// SizeUpTo is Size, but stops counting at limit. A value that holds the same parts many times over has no other bound.
func SizeUpTo(v any, limit int) int {
	size := OwnSize(v)
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && size < limit; i++ {
			size += SizeUpTo(v[i], limit-size)
		}
	case Partial:
		for _, f := range v {
			size += SizeUpTo(f.value, max(limit-size, 0))
		}
	case map[string]any:
		for key, field := range v {
			if size += len(key); size >= limit {
				break
			}
			size += SizeUpTo(field, limit-size)
		}
	}
	return min(size, limit)
}

// OwnSize is Size without the keys and values inside a list or an object.
func OwnSize(v any) int {
	switch v := v.(type) {
	case nil, bool:
		return 0
	case string:
		return textSize(len(v))
	case Number:
		return textSize(len(v))
	case []byte:
		return textSize(len(v))
	case Raw:
		return textSize(len(v))
	case []any:
		return ListSize(len(v))
	case Partial:
		return partialSize(cap(v))
	case map[string]any:
		return ObjectSize(len(v))
	}
	return 8
}

// ListSize is the OwnSize of a list of n items.
func ListSize(n int) int { return 24 + 16*n }

// textSize counts a string's header, and the allocator's rounding.
func textSize(n int) int { return 16 + (n+15)&^15 }

// ObjectSize is the OwnSize of an object of n fields.
// It follows Go's maps: one group of 8 slots, or a power of two of slots that are at most 7/8 full.
func ObjectSize(n int) int {
	const header, slot = 48, 36
	if n == 0 {
		return header
	}
	if n <= 8 {
		return header + 8*slot
	}
	return 2*header + slot<<bits.Len(uint(n*8/7))
}

// measure reads the next value, and gives about the Size of its selected parts.
func (r *reader) measure(s *Selection) (int, error) {
	kind := r.PeekKind()
	if s != nil && (kind == '{' || kind == '[') {
		return r.measureParts(s, kind == '{')
	}
	raw, err := r.ReadValue()
	switch {
	case s == nil || kind != '"' && kind != '0':
		return 0, err
	case kind == '0' && len(raw) < 19 && !bytes.ContainsAny(raw, ".eE") && string(raw) != "-0":
		return 8, err
	}
	return textSize(len(raw)), err
}

func (r *reader) measureParts(s *Selection, object bool) (size int, err error) {
	if _, err := r.ReadToken(); err != nil {
		return 0, err
	}
	start, length := r.InputOffset(), 0
	if !object {
		r.openLists++
	}
	for kind := r.PeekKind(); kind != '}' && kind != ']'; kind = r.PeekKind() {
		var inner *Selection
		if object {
			key, shared, err := r.key()
			if err != nil {
				return 0, err
			}
			if inner = s.Field(key); inner != nil || s.keys {
				length++
				if !shared {
					size += len(key)
				}
			}
		} else {
			inner = s.item(length)
			length++
		}
		part, err := r.measure(inner)
		if err != nil {
			return 0, err
		}
		size += part
	}
	if length >= longLength {
		r.lengths[start] = length
	}
	switch {
	case !object:
		r.openLists--
		size += ListSize(length)
	case r.makesPartial(s):
		size += partialSize(len(s.named))
	default:
		size += ObjectSize(length)
	}
	_, err = r.ReadToken()
	return size, err
}
