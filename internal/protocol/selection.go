package protocol

import (
	"cmp"
	"strconv"
)

// Selection says which parts of a JSON value are read, so that no others are decoded. Nil selects nothing.
// Any other gives a scalar as it is, a list at its full length with null for the items that it leaves out, and an object
// without the fields that it leaves out. It is immutable.
type Selection struct {
	// all means the whole value, and keys that an object has null for a field that is left out.
	all, keys bool
	// named has fields by name and items by index. Each applies to all others.
	named map[string]*Selection
	each  *Selection
}

// These select the whole value; its type, and so a scalar's value; and its length or keys as well.
var (
	SelectAll  = &Selection{all: true}
	SelectType = &Selection{}
	SelectKeys = &Selection{keys: true}
)

// SelectField selects inner in one field of an object, or in the item of a list whose index is name.
func SelectField(name string, inner *Selection) *Selection {
	return &Selection{named: map[string]*Selection{name: cmp.Or(inner, SelectType)}}
}

// SelectFirst selects inner in the first n items of a list.
func SelectFirst(n int, inner *Selection) *Selection {
	s := &Selection{named: make(map[string]*Selection, n)}
	for i := range n {
		s.named[strconv.Itoa(i)] = cmp.Or(inner, SelectType)
	}
	return s
}

// SelectEach selects inner in every field or item.
func SelectEach(inner *Selection) *Selection { return &Selection{each: inner, keys: true} }

// Union selects what either does.
func (s *Selection) Union(other *Selection) *Selection {
	switch {
	case other == nil || s == other || s != nil && other == SelectType || s != nil && s.all:
		return s
	case s == nil || s == SelectType || other.all:
		return other
	}
	both := &Selection{keys: s.keys || other.keys, each: s.each.Union(other.each), named: map[string]*Selection{}}
	// The items of SelectFirst share one selection. They must go on doing so, or nested ones would multiply.
	unions := map[[2]*Selection]*Selection{}
	for _, named := range []map[string]*Selection{s.named, other.named} {
		for name := range named {
			pair := [2]*Selection{s.Field(name), other.Field(name)}
			if unions[pair] == nil {
				unions[pair] = pair[0].Union(pair[1])
			}
			both.named[name] = unions[pair]
		}
	}
	return both
}

// Field gives what is selected in a field.
func (s *Selection) Field(name string) *Selection {
	if s == nil || s.all {
		return s
	}
	if inner := s.named[name]; inner != nil {
		return inner
	}
	return s.each
}

// Keeps reports whether an object keeps a field, if only as null.
func (s *Selection) Keeps(name string) bool { return s != nil && (s.keys || s.Field(name) != nil) }

// AnyItem gives all that is selected in one item or another.
func (s *Selection) AnyItem() *Selection {
	if s == nil || s.all {
		return s
	}
	union := s.each
	seen := map[*Selection]bool{}
	for _, inner := range s.named {
		if !seen[inner] {
			union, seen[inner] = union.Union(inner), true
		}
	}
	return union
}

func (s *Selection) item(i int) *Selection {
	if len(s.named) == 0 {
		return s.Field("")
	}
	var digits [20]byte
	return s.Field(string(strconv.AppendInt(digits[:0], int64(i), 10)))
}
