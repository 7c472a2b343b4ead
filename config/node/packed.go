package node

import (
	"slices"
	"strings"
)

// A tree of nodes takes some fifty times the memory of its text, in the YAML library and again here. Most of a
// recording is results, which are only ever passed on whole. So each is cut out of the text, read a piece at a time,
// and kept as JSON in a single node.

// defaultPieceBytes is how much of a result the YAML library is given at once, unless one scalar is longer.
const defaultPieceBytes = 16 << 10

// maxSplitDepth is how far down a result is split. A piece with a mistake is read again at each level above it.
const maxSplitDepth = 16

// recording reads a file that has a "recording" key, with its results packed. It gives nil for any other file, and
// wherever the outcome could differ from that of reading the file whole.
func (p *parser) recording(pieceBytes int) *Node {
	if !strings.HasPrefix(p.text, "recording:") && !strings.Contains(p.text, "\nrecording:") {
		return nil
	}
	// The YAML library ends lines at these too, so its lines would not be the ones that are counted here.
	if slices.ContainsFunc([]string{"\u0085", "\u2028", "\u2029"}, func(end string) bool { return strings.Contains(p.text, end) }) {
		return nil
	}
	text, results := p.cutResults(pieceBytes)
	if len(results) == 0 {
		return nil
	}
	rest := &parser{name: p.name, text: text, isConfig: true}
	root := rest.yaml()
	if root == nil || len(rest.problems) > 0 {
		return nil
	}
	cut := len(results)
	for _, section := range []string{"methods", "tools", "prompts", "resources"} {
		if routes := root.Get(section); routes != nil {
			for _, route := range routes.Fields {
				restoreResults(route.Value.Get("replay"), results)
			}
		}
	}
	// One that is left over only looked like a result. One that an alias repeats may be where its fields are needed.
	if len(results) > 0 || countPacked(root) > cut {
		return nil
	}
	return root
}

func countPacked(root *Node) (count int) {
	root.Walk(func(n *Node) {
		if n.packed != nil {
			count++
		}
	})
	return count
}

// restoreResults moves results into the entries of a replay, which may be nil.
func restoreResults(replay *Node, results map[int]*Node) {
	if replay == nil {
		return
	}
	for _, entry := range replay.Items {
		if f := entry.Lookup("result"); f.Value.Blank() && results[f.Pos.Line] != nil {
			*f.Value = *results[f.Pos.Line]
			delete(results, f.Pos.Line)
		}
	}
}

// cutResults gives the text with empty lines in place of each result under a replay, and those results by the line of their key.
func (p *parser) cutResults(pieceBytes int) (string, map[int]*Node) {
	var kept strings.Builder
	var buffer []byte
	results := map[int]*Node{}
	replayIndent, entryIndent := -1, -1 // those of the key and of its entries' keys, while under a replay
	for text, number := p.text, 1; text != ""; number++ {
		line := firstLine(text)
		kept.WriteString(line)
		text = text[len(line):]
		indent, content := splitIndent(line)
		if item, ok := strings.CutPrefix(content, "- "); ok {
			indent, content = indent+2, item
		}
		if entryIndent < 0 && replayIndent >= 0 && !isBlank(content) {
			entryIndent = indent
		}
		switch {
		case isBlank(content):
		case indent <= replayIndent || replayIndent < 0:
			replayIndent, entryIndent = -1, -1
			if content == "replay:\n" {
				replayIndent = indent
			}
		case indent == entryIndent && content == "result:\n":
			block := text[:lengthUntil(text, func(at int, _ string) bool { return at <= indent })]
			at, first := splitIndent(firstLine(block))
			if packed, ok := appendBlock(slices.Grow(buffer[:0], len(block)), block, pieceBytes, 0); ok && packed[0] == '{' && !isBlank(first) {
				buffer = packed
				results[number] = &Node{Kind: Object, Pos: Pos{p.name, number + 1, at + 1}, packed: slices.Clip(slices.Clone(packed))}
				lines := strings.Count(block, "\n")
				kept.WriteString(strings.Repeat("\n", lines))
				text, number = text[len(block):], number+lines
			}
		}
	}
	return kept.String(), results
}

// appendBlock appends the JSON of a map or list that is written as an indented block. It gives false for anything that
// can't be read in pieces: a mistake, an anchor, or a flow or quoted value whose lines are not indented.
func appendBlock(out []byte, block string, pieceBytes, depth int) (_ []byte, ok bool) {
	indent, first := firstContent(block)
	if first == "" || first[0] == '{' || first[0] == '[' || depth > maxSplitDepth {
		return nil, false
	}
	w := blockWriter{out: append(out, '{'), kind: Object, indent: indent, keys: map[string]bool{}, pieceBytes: pieceBytes, depth: depth}
	end := byte('}')
	if isItem(first) {
		w.kind, w.out[len(out)], end = List, '[', ']'
	}
	for block != "" {
		size := w.memberLength(block)
		for size < len(block) && size < pieceBytes {
			next := w.memberLength(block[size:])
			if next > pieceBytes {
				break
			}
			size += next
		}
		if !w.write(block[:size]) {
			return nil, false
		}
		block = block[size:]
	}
	w.out[len(w.out)-1] = end // in place of the last comma
	return w.out, true
}

// blockWriter writes the members of one map or list as JSON, each followed by a comma.
type blockWriter struct {
	out           []byte
	kind          Kind
	indent, depth int
	pieceBytes    int
	keys          map[string]bool
}

// memberLength measures the field or item with which text starts.
func (w *blockWriter) memberLength(text string) int {
	start := blankLength(text)
	start += len(firstLine(text[start:]))
	return start + lengthUntil(text[start:], func(indent int, content string) bool {
		// A list may stand as far in as its key, and ":" starts the value of a long key.
		return indent <= w.indent && isItem(content) == (w.kind == List) && content[0] != ':'
	})
}

// write writes a piece of whole members.
func (w *blockWriter) write(piece string) bool {
	// The library lets a stray tag pass at the end of a text, though not in the middle of a file.
	isTag := func(indent int, content string) bool { return indent <= w.indent && content[0] == '!' }
	if indent, _ := firstContent(piece); indent != w.indent || lengthUntil(piece, isTag) < len(piece) {
		return false
	}
	if len(piece) > w.pieceBytes && w.memberLength(piece) == len(piece) && w.writeLarge(piece) {
		return true
	}
	n := readPiece(piece)
	if n == nil || n.Kind != w.kind || len(n.Items)+len(n.Fields) == 0 {
		return false
	}
	for _, item := range n.Items {
		w.out = append(item.appendJSON(w.out), ',')
	}
	for _, f := range n.Fields {
		if w.keys[f.Key] {
			return false
		}
		w.keys[f.Key] = true
		w.out = append(f.Value.appendJSON(append(appendQuoted(w.out, f.Key), ':')), ',')
	}
	return true
}

// writeLarge writes one member whose value is itself a block. It changes nothing if it gives false.
func (w *blockWriter) writeLarge(member string) bool {
	line, out, key := firstLine(member), w.out, ""
	var value string
	if _, content := splitIndent(line); w.kind == List && isItem(content) {
		value = line[:w.indent] + " " + member[w.indent+1:]
	} else {
		if w.kind == List || !strings.HasSuffix(line, ":\n") {
			return false
		}
		n := readPiece(line)
		if n == nil || len(n.Fields) != 1 || !n.Fields[0].Value.Blank() || w.keys[n.Fields[0].Key] {
			return false
		}
		key, value = n.Fields[0].Key, member[len(line):]
		out = append(appendQuoted(out, key), ':')
	}
	// Only a list may stand as far in as its key.
	if indent, first := firstContent(value); indent < w.indent || indent == w.indent && !isItem(first) {
		return false
	}
	out, ok := appendBlock(out, value, w.pieceBytes, w.depth+1)
	if ok {
		out = append(out, ',')
		w.out, w.keys[key] = out, true
	}
	return ok
}

// readPiece gives nil for a piece that has a problem, or an anchor that the rest of the file might use.
func readPiece(text string) *Node {
	p := &parser{text: text, isConfig: true}
	n := p.yaml()
	if len(p.problems) > 0 || p.hasAnchors {
		return nil
	}
	return n
}

// lengthUntil measures the lines ahead of the first that ends accepts. Empty lines and comments end nothing.
func lengthUntil(text string, ends func(indent int, content string) bool) (length int) {
	for line := range strings.Lines(text) {
		if indent, content := splitIndent(line); !isBlank(content) && ends(indent, content) {
			break
		}
		length += len(line)
	}
	return length
}

// blankLength measures the empty lines and comments with which text starts.
func blankLength(text string) int { return lengthUntil(text, func(int, string) bool { return true }) }

// firstContent gives the first line that is not blank.
func firstContent(text string) (indent int, content string) {
	return splitIndent(firstLine(text[blankLength(text):]))
}

// firstLine includes the line's end.
func firstLine(text string) string {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}

func splitIndent(line string) (indent int, content string) {
	content = strings.TrimLeft(line, " ")
	return len(line) - len(content), content
}

// isBlank reports whether a line can't start a key or an item. Whether it may start with a tab is for the library to say.
func isBlank(content string) bool {
	return content == "" || strings.IndexByte("\n#\t", content[0]) >= 0
}

func isItem(content string) bool { return strings.HasPrefix(content, "- ") || content == "-\n" }
