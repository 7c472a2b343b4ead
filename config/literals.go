package config

import (
	"net/url"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
)

// hideLiterals has the credentials that are written out in a config masked in its problems. It goes by the nodes and
// not by what they decode to, so that it also finds those under a misspelt key, or in a value of the wrong form.
// Credential says that a scalar here is one.
func hideLiterals(s *node.Sources, n *node.Node, shape *shape, credential bool) {
	switch {
	case n.Kind == node.List && shape.form == listForm:
		shape = shape.elem
	case n.IsScalar() && !strings.Contains(n.Text, node.Marker):
		hideLiteral(s, n, credential && n.Text != shape.word && shape.key(n.Text) == nil)
	}
	for _, item := range n.Items {
		hideLiterals(s, item, shape, credential)
	}
	for _, f := range n.Fields {
		switch k := shape.keyOrNearest(f.Key); {
		case k != nil && (k.shape.form == nodeForm && !k.credential || k.is == "schema"):
		case k != nil:
			hideLiterals(s, f.Value, k.shape, k.credential)
		case shape.form == mapForm:
			hideLiterals(s, f.Value, shape.elem, credential || shape.elem.form != structForm && namesCredential(f))
		default:
			beside := slices.ContainsFunc(shape.keys, func(k *key) bool { return k.credential && k.shape.form <= nodeForm })
			hideLiterals(s, f.Value, freeShape, credential || beside || namesCredential(f))
		}
	}
}

// freeShape is that of a value about which nothing is known.
var freeShape = &shape{form: nodeForm}

// namesCredential goes by a key's name, for a value that is long enough to be more than a word of the config.
func namesCredential(f node.Field) bool {
	return mask.MayNameCredential(f.Key) && (!f.Value.IsScalar() || len(f.Value.Text) >= node.ShortestQuoted)
}

// hideLiteral hides a credential, or the credentials in a URL.
func hideLiteral(s *node.Sources, n *node.Node, credential bool) {
	if credential && n.Kind != node.Bool {
		s.Hide(n.Spelling())
	}
	if !strings.Contains(n.Text, "://") {
		return
	}
	address, err := url.Parse(n.Text)
	if err != nil {
		return
	}
	if password, ok := address.User.Password(); ok {
		s.Hide(password)
	}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		if name, value, _ := strings.Cut(pair, "="); mask.MayNameCredential(name) && len(value) >= node.ShortestQuoted {
			s.Hide(value)
		}
	}
}

// keyOrNearest gives a struct's key of this name, or else the one that the name is a slip for, or nil.
func (s *shape) keyOrNearest(name string) *key {
	if k := s.key(name); k != nil || s.form != structForm {
		return k
	}
	return s.key(node.Nearest(name, s.keyNames()))
}
