package node

import (
	"bytes"
	"fmt"

	"mcpproxy/internal/protocol"
)

// writePieceBytes is about how much JSON is turned into YAML at once, unless one scalar is longer.
const writePieceBytes = 4 << 10

// JSONToYAML gives the text that Node.YAML would, for compact JSON with no key given twice. The YAML library holds
// over a hundred times the size of the small values that it writes, so it is given a piece at a time.
func JSONToYAML(data []byte, depth int) ([]byte, error) {
	return jsonToYAML(data, depth, writePieceBytes)
}

// jsonToYAML needs a pieceBytes of at least lineWidth, so that whatever it splits is a block.
func jsonToYAML(data []byte, depth, pieceBytes int) ([]byte, error) {
	w := pieceWriter{pieceBytes: pieceBytes}
	if w.isLarge(data) {
		w.writeBlock(data, depth, 0)
	} else {
		w.write(w.dump(data, depth, false), 0)
	}
	return bytes.Join(w.pieces, nil), w.err
}

// pieceWriter turns JSON into YAML.
type pieceWriter struct {
	pieceBytes int
	pieces     [][]byte
	// inLine means that the last piece ends in the "- " or ": " after which a block starts.
	inLine bool
	err    error
}

func (w *pieceWriter) isLarge(value []byte) bool {
	return len(value) > w.pieceBytes && (value[0] == '{' || value[0] == '[')
}

// writeBlock writes a large map or list: its small members in groups, and each large one as a block of its own.
func (w *pieceWriter) writeBlock(data []byte, depth, indent int) {
	opening, closing := data[0], data[len(data)-1]
	group := []byte{opening} // and then members, each followed by a comma
	flush := func() {
		if len(group) > 1 {
			group[len(group)-1] = closing
			w.write(w.dump(group, depth, true), indent)
			group = group[:1]
		}
	}
	add := func(key, value []byte) {
		if !w.isLarge(value) {
			group = append(append(append(group, key...), value...), ',')
			if len(group) > w.pieceBytes {
				flush()
			}
			return
		}
		flush()
		// The library writes the key or the dash, ahead of a 0 that stands in for the value.
		head := bytes.TrimSuffix(w.dump(fmt.Appendf(nil, "%c%s0%c", opening, key, closing), depth, true), []byte(" 0\n"))
		inner := indent + 2
		if opening == '[' || bytes.HasPrefix(head, []byte("? ")) {
			w.write(append(head, ' '), indent)
			w.inLine = true
		} else {
			w.write(append(head, '\n'), indent)
			if value[0] == '[' {
				inner = indent // a list stands as far in as its key
			}
		}
		w.writeBlock(value, depth+1, inner)
	}
	if opening == '[' {
		for item := range protocol.ItemsOf(data) {
			add(nil, item)
		}
	} else {
		for key, value := range protocol.FieldsOf(data) {
			add(append(appendQuoted(nil, key), ':'), value)
		}
	}
	flush()
}

// dump gives the YAML of one piece. With asBlock, it is not put on one line however short it is.
func (w *pieceWriter) dump(data []byte, depth int, asBlock bool) (text []byte) {
	if w.err != nil {
		return nil
	}
	p := &parser{text: string(data)}
	n := p.json()
	if p.problems.HasErrors() {
		w.err = p.problems[0]
		return nil
	}
	tree := toYAML(n, depth, lineWidth)
	if asBlock {
		tree.Style = 0
	}
	text, w.err = dumpYAML(tree)
	return text
}

func (w *pieceWriter) write(text []byte, indent int) {
	spaces := bytes.Repeat([]byte{' '}, indent)
	piece := make([]byte, 0, len(text)+indent*(bytes.Count(text, []byte("\n"))+1))
	for line := range bytes.Lines(text) {
		if !w.inLine && line[0] != '\n' {
			piece = append(piece, spaces...)
		}
		piece, w.inLine = append(piece, line...), false
	}
	w.pieces = append(w.pieces, piece)
}
