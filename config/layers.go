package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/v2"

	"mcpproxy/config/node"
)

// layers merges files, variables and flags. Koanf holds the result so far, with a node.Field for each top-level key.
type layers struct {
	koanf *koanf.Koanf
	shape *shape
	// pos is where the first file starts.
	pos node.Pos
}

func newLayers(s *shape) *layers {
	return &layers{koanf: koanf.New("\x00"), shape: s} // Dots and slashes are parts of names.
}

func (l *layers) addFile(root *node.Node) error {
	file := confmap.Provider(sections(root), "")
	if l.pos == (node.Pos{}) {
		l.pos = root.Pos
		return l.koanf.Load(file, nil)
	}
	return l.load(file, func(base *node.Node, over map[string]any) *node.Node {
		return overlay(base, l.rootOf(over), l.shape, &key{})
	})
}

// addVariables adds those such as MCPPROXY_SERVER__LISTEN. One with no "__" belongs to others: Kubernetes sets
// MCPPROXY_PORT for a service of that name.
func (l *layers) addVariables(environ []string) error {
	const prefix = "MCPPROXY_"
	return l.load(env.Provider("", env.Opt{
		Prefix: prefix, EnvironFunc: func() []string { return environ },
		TransformFunc: func(name, value string) (string, any) {
			if path := strings.Split(strings.ToLower(name[len(prefix):]), "__"); len(path) > 1 {
				return name, Override{"$" + name, path, value}
			}
			return "", nil
		},
	}), l.override)
}

func (l *layers) addFlag(flag Override) error {
	return l.load(confmap.Provider(map[string]any{flag.Flag: flag}, ""), l.override)
}

// override applies a layer whose values are Overrides, in the order of their names.
func (l *layers) override(root *node.Node, overrides map[string]any) *node.Node {
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if o := overrides[name].(Override); len(o.Path) > 0 {
			root = overlay(root, overrideNode(o, o.Path, root, l.shape, &key{}), l.shape, &key{})
		}
	}
	return root
}

func (l *layers) load(layer koanf.Provider, merge func(base *node.Node, over map[string]any) *node.Node) error {
	return l.koanf.Load(layer, nil, koanf.WithMergeFunc(func(over, base map[string]any) error {
		merged := sections(merge(l.rootOf(base), over))
		clear(base)
		maps.Copy(base, merged)
		return nil
	}))
}

func sections(root *node.Node) map[string]any {
	fields := map[string]any{}
	for _, f := range root.Fields {
		fields[f.Key] = f
	}
	return fields
}

// rootOf undoes sections.
func (l *layers) rootOf(fields map[string]any) *node.Node {
	n := &node.Node{Kind: node.Object, Pos: l.pos}
	for _, f := range fields {
		n.Fields = append(n.Fields, f.(node.Field))
	}
	slices.SortFunc(n.Fields, func(a, b node.Field) int { return cmp.Or(a.Pos.Line-b.Pos.Line, cmp.Compare(a.Key, b.Key)) })
	return n
}

// bodyGroup is the group of the keys that make up a body.
const bodyGroup = "body"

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
		// A body is replaced whole. In any other group, the key that both layers give is merged.
		if fk := s.key(f.Key); fk == nil || !replaced[fk.group] || fk.group != bodyGroup && over.Get(f.Key) != nil {
			set.Add(f)
		}
	}
	for _, f := range over.Fields {
		fs, fk := s.child(k, f.Key)
		field, _ := set.Add(node.Field{Key: f.Key, Pos: f.Pos})
		switch {
		case fk.joined && s.form == structForm && field.Value != nil && field.Value.Kind != node.Null:
			field.Value = joinLists(field.Value, f.Value)
		case f.Value.Kind != node.Null:
			if f.Value.Kind != node.Object || field.Value == nil || field.Value.Kind != node.Object {
				field.Pos = f.Pos
			}
			field.Value = overlay(field.Value, f.Value, fs, fk)
		case s.form == structForm && s.key(f.Key) == nil:
			field.Value = f.Value // For the decoder to report.
		case field.Value == nil && (fs.form == nodeForm && !fk.empty && fk.is != "schema" || f.Value.Blank() && fk.empty):
			field.Value = f.Value // Nothing is there to remove, so it means what it would in the first layer.
		case f.Value.Blank() && s.form == structForm && fs.form >= mapForm:
			// A section whose lines are all commented out changes nothing.
		default:
			field.Value = nil
		}
	}
	fields := slices.DeleteFunc(set.Fields, func(f node.Field) bool { return f.Value == nil })
	merged := &node.Node{Kind: node.Object, Pos: base.Pos, Fields: fields, Flawed: base.Flawed || over.Flawed}
	if !replaced[bodyGroup] {
		merged.AnswerLostAt = base.AnswerLostAt
	} else if (base.AnswerLostAt != node.Pos{} || alwaysAnswers(base, s)) && !alwaysAnswers(merged, s) {
		merged.AnswerLostAt = cmp.Or(merged.Lookup("steps").Pos, merged.Lookup("on_error").Pos, merged.Lookup("on_cancel").Pos)
	}
	return merged
}

// joinLists adds a layer's items to those of the layers before it, less any from a file that both include.
// What is not a list is kept, for the decoder to report.
func joinLists(base, over *node.Node) *node.Node {
	if base.Kind != node.List || over.Kind == node.Null {
		return base
	}
	joined := *over
	joined.Items = slices.Clone(base.Items)
	for _, item := range over.Items {
		if !slices.ContainsFunc(base.Items, func(other *node.Node) bool { return other.Pos == item.Pos }) {
			joined.Items = append(joined.Items, item)
		}
	}
	return &joined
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

var punctuationToUnderscore = strings.NewReplacer(".", "_", "/", "_", "-", "_", ":", "_", " ", "_")

func variableName(name string) string { return punctuationToUnderscore.Replace(strings.ToLower(name)) }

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
