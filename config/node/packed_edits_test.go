package node

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// handWritten has values as people write them. Each line after the first is indented further than its key.
var handWritten = []string{
	"1", "1.10", "0x1F", "~", "", "True", "no", "text # a note", "# only a note", `"a: b"`, "'it''s'", "é😀", "[]", "{}", "!!str 1",
	"two\nlines", "\"two\n\n# lines\"", "'- a\nb: c'", "[1,\n# a note\n2]", "{a: 1,\nb: [2]}", "{<<: {k1: 1}, k2: 2}",
	"|\na\n# b\n\n  c: d", "|+\n- a\n\n", "|-\nresult:\n  a: 1", ">\na\nb\n\nc", ">+\na\n \n", "|2\n  a\nb", "|\n\ta", "| # a note\na",
}

// strayText is what an edit adds. Much of it makes the file wrong.
var strayText = []string{
	" ", "  ", "\t", "\n", "\r", "#", " # x", "# ${{ x }}", "- ", "-", "? ", ": ", ":", "\"", "'", "[", "]", "{", "}", ",", "|", "|+", ">",
	"&x ", " &x", "*x", " *x", "<<: *x", "<<:", "! ", "!a ", "---", "...", "%YAML 1.1", "k1: 1", "result:", "replay:", "\u0085", "\u2028", "\ufeff",
}

// writeBlock writes a random map or list.
func writeBlock(text *strings.Builder, r *rand.Rand, indent, depth int, isList bool) {
	pad := strings.Repeat(" ", indent)
	for i := range 1 + r.IntN(3) {
		if r.IntN(8) == 0 {
			text.WriteString(strings.Repeat(" ", r.IntN(indent+4)) + []string{"\n", "# a note\n"}[r.IntN(2)])
		}
		head := fmt.Sprintf([]string{"k%d:", "k%d:", "'k %d':", "? k%d\n" + pad + ":"}[r.IntN(4)], i)
		if isList {
			head = "-"
		}
		text.WriteString(pad + head)
		if depth == 0 || r.IntN(2) == 0 {
			text.WriteString(" " + strings.ReplaceAll(handWritten[r.IntN(len(handWritten))], "\n", "\n  "+pad) + "\n")
			continue
		}
		var inner strings.Builder
		step, innerIsList := 2+r.IntN(3), r.IntN(2) == 0
		if innerIsList && !isList && r.IntN(2) == 0 {
			step = 0
		}
		writeBlock(&inner, r, indent+step, depth-1, innerIsList)
		if rest, ok := strings.CutPrefix(inner.String(), pad+"  "); ok && isList && r.IntN(2) == 0 {
			text.WriteString(" " + rest)
		} else {
			text.WriteString("\n" + inner.String())
		}
	}
}

// editedRecording gives a random recording with up to three careless edits.
func editedRecording(r *rand.Rand) string {
	var text strings.Builder
	anchor := []string{"", "", "", " &x"}[r.IntN(4)]
	text.WriteString("recording: 1\ntools:\n  a:" + anchor + "\n    replay:\n")
	indent := 4 + 2*r.IntN(2)
	for range 1 + r.IntN(2) {
		pad := strings.Repeat(" ", indent)
		text.WriteString(pad + []string{"- result:\n", "- times: 2\n" + pad + "  result:\n"}[r.IntN(2)])
		writeBlock(&text, r, indent+4, 2, false)
	}
	if anchor != "" {
		text.WriteString([]string{"", "  b: *x\n", "  b: {respond: *x}\n"}[r.IntN(3)])
	}
	lines := slices.Collect(strings.Lines(text.String()))
	for range r.IntN(4) {
		i := 1 + r.IntN(len(lines)-1)
		line, stray := lines[i], strayText[r.IntN(len(strayText))]
		indent, _ := splitIndent(line)
		at := []int{0, indent, max(len(line)-1, 0)}[r.IntN(3)]
		lines[i] = []string{
			line[:at] + stray + line[at:], line[:indent] + stray + "\n" + line, line[min(indent, 1+r.IntN(2)):], line + line, "",
		}[r.IntN(5)]
	}
	edited := strings.Join(lines, "")
	return []string{edited, strings.TrimSuffix(edited, "\n"), strings.ReplaceAll(edited, "\n", "\r\n")}[r.IntN(3)]
}

// outline lists the keys and values of a tree with their positions, and the results under a replay as JSON.
func outline(n *Node, path string) []string {
	if strings.HasSuffix(path, " replay - result") && strings.Count(path, " ") == 5 {
		return []string{fmt.Sprint(path, n.Pos, string(n.JSON()))}
	}
	lines := []string{fmt.Sprint(path, n.Pos, n.Kind, n.Text)}
	for _, item := range n.Items {
		lines = append(lines, outline(item, path+" -")...)
	}
	for _, f := range n.Fields {
		lines = append(append(lines, f.Pos.String()), outline(f.Value, path+" "+strings.ReplaceAll(f.Key, " ", "_"))...)
	}
	return lines
}

func TestEditedRecordingsReadAsTheWholeFileDoes(t *testing.T) {
	const files = 5000
	r, packed := rand.New(rand.NewPCG(3, 4)), 0
	for range files {
		text, pieceBytes := decodeText([]byte(editedRecording(r))), 1<<r.IntN(9)
		got := (&parser{text: text, isConfig: true}).recording(pieceBytes)
		if got == nil {
			continue
		}
		packed++
		whole := &parser{text: text, isConfig: true}
		want := whole.yaml()
		if whole.problems != nil || !slices.Equal(outline(got, ""), outline(want, "")) || !reflect.DeepEqual(got.Value(), want.Value()) {
			t.Fatalf("in pieces of %d bytes, %q\n got %s\nwant %s %v", pieceBytes, text, got.JSON(), want.JSON(), whole.problems)
		}
	}
	if packed < files/5 {
		t.Errorf("only %d of %d files were packed", packed, files)
	}
}
