package postman

import (
	"slices"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// maxMock is the size of the largest saved response that becomes a mock.
const maxMock = 16 << 10

// savedResponse gives a mock made of the first saved success, or nil.
func (t *tool) savedResponse(saved []response) protocol.Raw {
	i := slices.IndexFunc(saved, func(r response) bool { return (r.Code == "" || r.Code[0] == '2') && len(r.Body) <= maxMock })
	if len(saved) > 1 || len(saved) == 1 && i < 0 {
		t.note("saved responses other than the first success of up to 16 KiB are left out", t.name)
	}
	if i < 0 {
		return nil
	}
	value, problems := node.Parse("response.json", []byte(saved[i].Body))
	switch {
	case saved[i].Body == "" || value != nil && value.Kind == node.Null:
		value = &node.Node{Kind: node.Object}
	case problems.HasErrors():
		value = &node.Node{Kind: node.String, Text: string(saved[i].Body)}
	}
	t.sanitize("", value)
	return protocol.Object{}.With("respond", value.JSON()).Raw()
}

// sanitize changes a response so that it holds no credential and no expression.
func (t *tool) sanitize(key string, value *node.Node) {
	if value.Kind == node.String || value.Kind == node.Number {
		text := t.credentials.redact(value.Text)
		if value.Text != "" && isCredential(key, value.Text, inSetting) && !typeName.MatchString(value.Text) {
			text = mask.Stars
		}
		if value.Kind == node.String || text != value.Text {
			value.Kind, value.Text = node.String, importers.Literal(text)
		}
	}
	for _, item := range value.Items {
		t.sanitize(key, item)
	}
	for i, f := range value.Fields {
		t.sanitize(f.Key, f.Value)
		value.Fields[i].Key = t.credentials.redact(f.Key)
	}
}
