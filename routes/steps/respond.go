package steps

import (
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

func respond(b *compile.Block, written *node.Node) engine.Action {
	b.Facts.Responds = true
	if written.Blank() {
		b.Hint(written.Pos, "respond has no value", "indent the answer under it; for an empty one write {} or null")
	}
	if b.Route.Kind == protocol.Prompt && len(written.Items) > 0 && written.Items[0].Get("role") != nil {
		b.Hint(written.Pos, "respond gives one user message, so this list would be sent as its text", "write respond_raw: {messages: [...]}")
	}
	// The reply's bytes can be passed along when nothing else is wanted of them.
	before := *b.Reads
	value := b.Compile(written)
	if path, ok := value.Path(); ok && slices.Equal(path, []string{"response", "body"}) {
		*b.Reads = before
		b.KeepReply()
		return func(r *engine.Runner) (any, error) { return nil, &engine.Return{Reply: r.Last} }
	}
	if b.Route.Example != nil && strings.ReplaceAll(value.Source(), " ", "") == "example()" {
		return RespondWithExample
	}
	return respondWith(b, value, false)
}

func respondRaw(b *compile.Block, written *node.Node) engine.Action {
	b.Facts.GivesWhole, b.Facts.Responds = true, true
	return respondWith(b, b.Compile(written), true)
}

func respondWith(b *compile.Block, value *template.Template, raw bool) engine.Action {
	if v, ok := value.Constant(); ok {
		b.Constant = &engine.Return{Value: v, HasValue: true, From: value, Raw: raw}
	}
	return func(r *engine.Runner) (any, error) {
		v, err := value.Value(r.Scope)
		if err != nil {
			return nil, err
		}
		return nil, &engine.Return{Value: v, HasValue: true, From: value, Raw: raw}
	}
}
