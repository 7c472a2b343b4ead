package compile

import (
	"mcpproxy/config"
	"mcpproxy/config/node"
)

// WholeBody is Body, and then the body's on_cancel.
func (b *Block) WholeBody(decl *config.Body, at node.Pos) *Body {
	body := b.Body(decl, at)
	b.Hide("error", "error exists only inside on_error")
	body.OnCancel = b.Steps(decl.OnCancel)
	for _, point := range b.resumePoints {
		point.settle(b.Reads) // with the names that those steps read
		point.bound = nil
	}
	return body
}
