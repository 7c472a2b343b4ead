// Package parts gives a tool's large result in parts, and keeps all but the first for read_more.
package parts

import (
	"fmt"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

// SmallestLimit is the least max_result that leaves room for something beside the note.
const SmallestLimit = 4 << 10

// reserve is the room for the note that ends a part, and for what the edge adds to a result.
const reserve = 1 << 10

// maxPointerBytes bounds the place in a value that a note names.
const maxPointerBytes = 200

// part is one of those that a result is cut into.
type part struct {
	// Structured is nil for a part that has only Blocks. It is sent as text too, ahead of them.
	Structured protocol.Raw `json:",omitzero"`
	Blocks     protocol.Raw `json:",omitzero"`
	// Left says what is still to come, and Continues where in this part the one before goes on.
	Left, Continues string `json:",omitzero"`
}

// cut gives the parts of a tool's result, each of which takes at most room bytes.
// An image or a sound is of no use in pieces, and models do not count its bytes, so it stays whole in the first part.
func cut(got engine.Result, room int) (parts []part, media []protocol.Raw, _ error) {
	structured, blocks := compact(got.Fields.Get("structuredContent")), got.Fields.List("content")
	if i := indexOfCopy(blocks, structured); i >= 0 {
		blocks = slices.Delete(blocks, i, i+1)
	}
	for _, block := range blocks {
		if isMedia(block) {
			media = append(media, block)
		}
	}
	rest := compact(protocol.List(slices.DeleteFunc(blocks, isMedia)))
	inFirst := structured != nil && len(rest) <= room/4
	if inFirst {
		room -= len(rest)
	}
	if structured != nil {
		pieces, err := splitStructured(structured, room)
		if err != nil {
			return nil, nil, err
		}
		for _, p := range pieces {
			parts = append(parts, part{Structured: p.value, Left: p.left(), Continues: p.pointer()})
		}
	}
	if inFirst {
		if got.Notes != nil { // the next page matters most where this one ends
			parts[len(parts)-1].Blocks = protocol.List([]protocol.Raw{result.TextBlock(got.Notes.Text())})
		}
		parts[0].Blocks = rest
		return parts, media, nil
	}
	pieces, err := splitter{blocks: true}.split(rest, room)
	for _, p := range pieces {
		parts = append(parts, part{Blocks: p.value, Left: p.left(), Continues: p.pointer()})
	}
	return parts, media, err
}

// left says what a piece leaves of the list, text or object that was cut.
func (p piece) left() string {
	if p.progress.done == p.progress.total {
		return ""
	}
	return p.progress.String()
}

func compact(json protocol.Raw) protocol.Raw {
	if json == nil {
		return nil
	}
	json = json.Clone()
	_ = json.Compact() // it is valid
	return json
}

// indexOfCopy finds the block that is the structured content as text, or gives -1. Structured may be nil.
func indexOfCopy(blocks []protocol.Raw, structured protocol.Raw) int {
	if structured == nil {
		return -1
	}
	// The usual copy is found without the work of respelling.
	if i := indexOfText(blocks, func(text string) bool { return text == string(structured) }); i >= 0 {
		return i
	}
	inner := result.Wrapped(structured)
	plain, isText := protocol.Unquote(inner)
	forms := []string{canonical(string(structured)), canonical(string(inner))}
	return indexOfText(blocks, func(text string) bool {
		spelt := canonical(text)
		return isText && text == plain || spelt != "" && slices.Contains(forms, spelt)
	})
}

func indexOfText(blocks []protocol.Raw, is func(text string) bool) int {
	return slices.IndexFunc(blocks, func(block protocol.Raw) bool {
		text, isText := result.TextOf(block)
		return isText && is(text)
	})
}

// canonical spells JSON in one way, and gives "" for any other text.
func canonical(text string) string {
	json := protocol.Raw(text)
	if json.Canonicalize() != nil {
		return ""
	}
	return string(json)
}

func isMedia(raw protocol.Raw) bool {
	block, _ := protocol.ParseObject(raw)
	return block.Text("type") == "image" || block.Text("type") == "audio"
}

// fields gives the part as a result's fields, with more blocks after its own.
func (p part) fields(more ...protocol.Raw) protocol.Object {
	var blocks []protocol.Raw
	if p.Structured != nil {
		blocks = append(blocks, result.TextBlock(p.Structured))
	}
	own, _ := protocol.ParseList(p.Blocks) // it was written from one, or is nil
	return protocol.Object{{Name: "content", Value: protocol.List(slices.Concat(blocks, own, more))}}.With("structuredContent", p.Structured)
}

// note gives the words that end part n, counted from 1, up to those on how to go on.
func (p part) note(n, total int) string {
	text := fmt.Sprintf("This is part %d of %d of a large result.", n, total)
	if n > 1 && p.Structured != nil && p.Continues != "" {
		text += fmt.Sprintf(" It adds to %s of part %d.", protocol.Shorten(p.Continues, maxPointerBytes), n-1)
	}
	if p.Left != "" {
		text += " Still to come: " + p.Left + "."
	}
	return text
}
