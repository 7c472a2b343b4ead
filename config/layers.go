package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/knadh/koanf/v2"

	"mcpproxy/config/node"
)

// section is a top-level key as koanf holds it. koanf deep-copies its values, which would write out every alias and
// lose what nodes know of their source; a function passes through it untouched.
type section func() node.Field

// layer provides one root node to koanf.
type layer struct{ root *node.Node }

func (layer) ReadBytes() ([]byte, error) { return nil, errors.ErrUnsupported }

func (l layer) Read() (map[string]any, error) {
	sections := map[string]any{}
	for _, f := range l.root.Fields {
		sections[f.Key] = section(func() node.Field { return f })
	}
	return sections, nil
}

// stack is the layers that have been merged so far.
type stack struct {
	koanf *koanf.Koanf
	shape *shape
	// pos is where the first layer starts.
	pos node.Pos
}

func newStack(s *shape) *stack {
	return &stack{koanf: koanf.New("\x00"), shape: s} // Dots and slashes are parts of names.
}

func (s *stack) root() *node.Node { return s.nodeOf(s.koanf.Raw()) }

func (s *stack) nodeOf(sections map[string]any) *node.Node {
	n := &node.Node{Kind: node.Object, Pos: s.pos}
	for _, v := range sections {
		n.Fields = append(n.Fields, v.(section)())
	}
	slices.SortFunc(n.Fields, func(a, b node.Field) int { return cmp.Or(a.Pos.Line-b.Pos.Line, cmp.Compare(a.Key, b.Key)) })
	return n
}

func (s *stack) push(root *node.Node) error {
	if s.pos == (node.Pos{}) {
		s.pos = root.Pos
		return s.koanf.Load(layer{root}, nil)
	}
	return s.koanf.Load(layer{root}, nil, koanf.WithMergeFunc(func(over, base map[string]any) error {
		merged, err := layer{overlay(s.nodeOf(base), s.nodeOf(over), s.shape, &key{})}.Read()
		clear(base)
		maps.Copy(base, merged)
		return err
	}))
}

// overlay returns base, which may be nil, with over on top. Neither is changed.
func overlay(base, over *node.Node, s *shape, k *key) *node.Node {
	if base == nil || base.Kind != node.Object {
		base = &node.Node{Pos: over.Pos}
	}
	if over.Kind != node.Object || s.form <= listForm && (s.form != nodeForm || k.is == "schema" || base.Kind != node.Object) {
		return over
	}
	replaced := map[string]bool{}
	for _, f := range over.Fields {
		if fk := s.key(f.Key); fk != nil && fk.group != "" {
			replaced[fk.group] = true
		}
	}
	var set node.FieldSet
	for _, f := range base.Fields {
		if fk := s.key(f.Key); fk == nil || !replaced[fk.group] {
			set.Add(f)
		}
	}
	for _, f := range over.Fields {
		fs, fk := s.child(k, f.Key)
		field, _ := set.Add(node.Field{Key: f.Key, Pos: f.Pos})
		isBlank := f.Value.Blank()
		switch {
		case f.Value.Kind != node.Null:
			if f.Value.Kind != node.Object || field.Value == nil || field.Value.Kind != node.Object {
				field.Pos = f.Pos
			}
			field.Value = overlay(field.Value, f.Value, fs, fk)
		case s.form == structForm && s.key(f.Key) == nil:
			field.Value = f.Value // For the decoder to report.
		case field.Value == nil && (fs.form == nodeForm && !fk.empty && fk.is != "schema" || isBlank && fk.empty):
			field.Value = f.Value // Nothing is there to remove, so it means what it would in the first layer.
		case isBlank && s.form == structForm && fs.form >= mapForm:
			// A section whose lines are all commented out changes nothing.
		default:
			field.Value = nil
		}
	}
	fields := slices.DeleteFunc(set.Fields, func(f node.Field) bool { return f.Value == nil })
	merged := &node.Node{Kind: node.Object, Pos: base.Pos, Fields: fields, Flawed: base.Flawed || over.Flawed}
	if !replaced["body"] {
		merged.AnswerLostAt = base.AnswerLostAt
	} else if (base.AnswerLostAt != node.Pos{} || alwaysAnswers(base, s)) && !alwaysAnswers(merged, s) {
		merged.AnswerLostAt = cmp.Or(merged.Lookup("steps").Pos, merged.Lookup("on_error").Pos)
	}
	return merged
}

// alwaysAnswers reports whether a body or a step, as written, is sure to answer or to get a reply to answer with.
func alwaysAnswers(n *node.Node, s *shape) bool {
	if s.form == listForm {
		return slices.ContainsFunc(n.Items, func(item *node.Node) bool { return alwaysAnswers(item, s.elem) })
	}
	return n.Get("if") == nil && slices.ContainsFunc(n.Fields, func(f node.Field) bool {
		k := s.key(f.Key)
		return k != nil && (k.answers || (k.action != nil || k.name == "steps") && alwaysAnswers(f.Value, k.shape))
	})
}

const variablePrefix = "MCPPROXY_"

// variableOverrides finds variables such as MCPPROXY_SERVER__LISTEN. Those with no "__" belong to others:
// Kubernetes sets MCPPROXY_PORT for a service of that name.
func variableOverrides(env map[string]string) []Override {
	var overrides []Override
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if rest, ok := strings.CutPrefix(name, variablePrefix); ok && strings.Contains(rest, "__") {
			overrides = append(overrides, Override{"$" + name, strings.Split(strings.ToLower(rest), "__"), env[name]})
		}
	}
	return overrides
}

// overrideNode nests an override's value under path. base is what the earlier layers have there.
func overrideNode(o Override, path []string, base *node.Node, s *shape, k *key) *node.Node {
	pos := node.Pos{File: o.Flag}
	if len(path) == 0 {
		return overrideValue(o.Value, pos, s)
	}
	name := path[0]
	if base != nil && base.Get(name) == nil && s.form != structForm {
		// A variable's name has no letter case or punctuation, so it takes the spelling of the name that it matches.
		if i := slices.IndexFunc(base.Fields, func(f node.Field) bool { return variableName(f.Key) == name }); i >= 0 {
			name = base.Fields[i].Key
		}
	}
	s, k = s.child(k, name)
	return &node.Node{Kind: node.Object, Pos: pos, Fields: []node.Field{{Key: name, Pos: pos, Value: overrideNode(o, path[1:], base.Get(name), s, k)}}}
}

func variableName(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("./-: ", r) {
			return '_'
		}
		return r
	}, strings.ToLower(name))
}

// overrideValue reads a variable or flag: text for a scalar, and otherwise also JSON or a list with commas.
func overrideValue(text string, pos node.Pos, s *shape) *node.Node {
	n := &node.Node{Kind: node.String, Pos: pos, Text: text, Loose: true}
	if s.isScalar() {
		return n
	}
	if parsed, problems := node.Parse("value.json", []byte(text)); !problems.HasErrors() && (s.form == nodeForm || !parsed.IsScalar()) {
		return parsed.MovedTo(pos)
	}
	if s.form == listForm && !strings.Contains(text, node.Marker) {
		n = &node.Node{Kind: node.List, Pos: pos}
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				n.Items = append(n.Items, overrideValue(item, pos, s.elem))
			}
		}
	}
	return n
}
