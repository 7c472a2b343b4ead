package protocol

import "iter"

// Fields goes through the names and values of an object.
type Fields = iter.Seq2[string, Raw]

// FieldsOf goes through a JSON object without keeping its members. It ends early at anything that is not valid.
func FieldsOf(object Raw) Fields {
	return func(yield func(string, Raw) bool) {
		r := newReader(object, lenient)
		defer r.release()
		if open, err := r.ReadToken(); err != nil || open.Kind() != '{' {
			return
		}
		for r.PeekKind() == '"' {
			name, _, err := r.key()
			if err != nil {
				return
			}
			if value, err := r.raw(); err != nil || !yield(name, value) {
				return
			}
		}
	}
}

// ItemsOf is FieldsOf for a list.
func ItemsOf(list Raw) iter.Seq[Raw] {
	return func(yield func(Raw) bool) {
		r := newReader(list, lenient)
		defer r.release()
		if open, err := r.ReadToken(); err != nil || open.Kind() != '[' {
			return
		}
		for r.PeekKind() != ']' {
			if item, err := r.raw(); err != nil || !yield(item) {
				return
			}
		}
	}
}

// All is FieldsOf for an object that has been opened.
func (o Object) All(yield func(string, Raw) bool) {
	for _, m := range o {
		if !yield(m.Name, m.Value) {
			return
		}
	}
}
