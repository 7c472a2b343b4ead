package protocol

import "slices"

// Partial is an object inside a list, of which a Selection reads only a few fields, and those by name.
// It takes a fraction of the memory of a map. Nothing else can be done with it, other than writing it.
type Partial []partialField

type partialField struct {
	name  string
	value any
}

// maxPartialFields is the most fields that a Partial has, since it finds one by a scan.
const maxPartialFields = 8

// Get gives a field's value.
func (p Partial) Get(name string) (v any, present bool) {
	for _, f := range p {
		if f.name == name {
			return f.value, true
		}
	}
	return nil, false
}

func (p Partial) asMap() map[string]any {
	object := make(map[string]any, len(p))
	for _, f := range p {
		object[f.name] = f.value
	}
	return object
}

func partialSize(fields int) int { return 24 + 32*fields }

// makesPartial reports whether the object that has just been opened is decoded as a Partial.
func (r *reader) makesPartial(s *Selection) bool {
	return r.openLists > 0 && !s.all && !s.keys && len(s.named) <= maxPartialFields
}

// partial decodes the rest of an object.
func (r *reader) partial(s *Selection) (any, error) {
	object := make(Partial, 0, len(s.named))
	err := r.selectedFields(s, func(name string, v any) {
		object = append(slices.DeleteFunc(object, func(f partialField) bool { return f.name == name }), partialField{name, v})
	})
	return object, err
}
