package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"mcpproxy/config/node"
)

// form is how a Go type is written in a file.
type form int

const (
	textForm form = iota
	boolForm
	intForm
	floatForm
	durationForm
	sizeForm
	pathForm
	fileForm
	// The forms above are scalars.
	nodeForm
	listForm
	mapForm
	structForm
)

// shape describes a type to the merger, the decoder and the documentation. Pointers are looked through.
type shape struct {
	form form
	name string
	// elem is the shape of a list's items or a Map's values.
	elem *shape
	keys []*key
	// short is the key that a bare scalar stands for, and word a scalar that stands for the whole struct.
	short *key
	word  string
	// isSwitch means that true and false may stand for the struct.
	isSwitch bool
}

// key is a tagged field. The tags are described in the package's comment.
type key struct {
	name  string
	index []int
	shape *shape
	// action is set, in place of index, on a step's key for a kind of action.
	action *StepKind

	doc, is, defaultText, group, upstreamType      string
	enum                                           []string
	required, positive, empty, credential, answers bool
	own, joined, notInPack                         bool
}

// wordForm is a struct that one word may stand for, as in "expose: all".
type wordForm interface {
	word() string
	setWord()
}

// switchForm is a struct that true or false may stand for, as in "task: true".
type switchForm interface{ setEnabled(on bool) }

// shapes remembers each type's shape, since steps contain steps.
type shapes map[reflect.Type]*shape

func configShape(steps []StepKind) *shape {
	known := shapes{}
	root, step := known.of(reflect.TypeFor[Config]()), known.of(reflect.TypeFor[Step]())
	for _, kind := range steps {
		step.keys = append(step.keys, &key{
			name: kind.Key, action: &kind, shape: known.of(kind.Type), doc: kind.Doc, is: kind.Is, answers: kind.Traits&(Calls|Answers|Returns) != 0,
		})
	}
	return root
}

func (known shapes) of(t reflect.Type) *shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s, ok := known[t]; ok {
		return s
	}
	s := &shape{name: t.Name()}
	known[t] = s
	switch v := reflect.New(t).Interface().(type) {
	case *node.Node:
		s.form = nodeForm
	case *time.Duration:
		s.form = durationForm
	case *Size:
		s.form = sizeForm
	case *Path:
		s.form = pathForm
	case *File:
		s.form = fileForm
	case interface{ valueType() reflect.Type }:
		s.form, s.elem = mapForm, known.of(v.valueType())
	default:
		switch t.Kind() {
		case reflect.String:
		case reflect.Bool:
			s.form = boolForm
		case reflect.Int, reflect.Int64:
			s.form = intForm
		case reflect.Float64:
			s.form = floatForm
		case reflect.Slice:
			s.form, s.elem = listForm, known.of(t.Elem())
		case reflect.Struct:
			s.form = structForm
			if w, ok := v.(wordForm); ok {
				s.word = w.word()
			}
			_, s.isSwitch = v.(switchForm)
			known.addKeys(s, t, nil, "")
		default:
			panic("config: no way to write a " + t.String())
		}
	}
	return s
}

func (known shapes) addKeys(s *shape, t reflect.Type, index []int, group string) {
	for f := range t.Fields() {
		tag := f.Tag.Get
		k := &key{
			name: tag("key"), index: slices.Concat(index, f.Index),
			doc: tag("doc"), is: tag("is"), defaultText: tag("default"), group: cmp.Or(tag("group"), group), upstreamType: tag("for"),
			enum:     strings.FieldsFunc(tag("enum"), func(r rune) bool { return r == ',' }),
			required: tag("required") == "true", positive: tag("positive") == "true", empty: tag("empty") == "true",
			credential: tag("credential") == "true", answers: tag("answers") == "true",
			own: tag("own") == "true", joined: tag("joined") == "true", notInPack: tag("pack") == "no",
		}
		if k.name != "" {
			k.shape = known.of(f.Type)
			s.keys = append(s.keys, k)
			if tag("short") == "true" {
				s.short = k
			}
		} else if f.Anonymous && f.Type.Kind() == reflect.Struct {
			known.addKeys(s, f.Type, k.index, k.group)
		}
	}
}

func (s *shape) key(name string) *key {
	for _, k := range s.keys {
		if k.name == name {
			return k
		}
	}
	return nil
}

func (s *shape) keyNames() []string {
	names := make([]string, len(s.keys))
	for i, k := range s.keys {
		names[i] = k.name
	}
	return names
}

func (s *shape) isScalar() bool { return s.form < nodeForm }

// child returns the shape and tags of the value under name, where s has the tags k. An unknown key holds free data.
func (s *shape) child(k *key, name string) (*shape, *key) {
	switch s.form {
	case mapForm:
		return s.elem, k
	case nodeForm:
		return s, k
	}
	if k := s.key(name); k != nil {
		return k.shape, k
	}
	return freeShape, &key{}
}

// wanted says what belongs in a value of this shape.
func (s *shape) wanted() string {
	switch {
	case s.word != "" && len(s.keys) == 0:
		return s.word
	case s.word != "":
		return "a map or the word " + s.word
	case s.isSwitch:
		return "true, false or a map"
	case s.short != nil:
		return "a map or text"
	}
	return [...]string{
		"text", "true or false", "a whole number", "a number", "a duration", "a size", "a path", "a path",
		"a value", "a list", "a map", "a map",
	}[s.form]
}
