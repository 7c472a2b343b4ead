package node

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
)

// recordingOf puts a block under the result of a replay entry, between other keys.
func recordingOf(result string) string {
	var text strings.Builder
	text.WriteString("recording: 1\ntools:\n  a:\n    replay:\n      - params:\n          result:\n            a: 1\n        result:\n")
	for line := range strings.Lines(result) {
		if line != "\n" {
			text.WriteString("          ")
		}
		text.WriteString(line)
	}
	return text.String() + "        times: 2\n  b: {listed: false}\n"
}

// wantSameAsWhole compares a recording with the same text read whole, and reports whether its result was packed.
func wantSameAsWhole(t testing.TB, text string) (packed bool) {
	t.Helper()
	whole := &parser{name: "r.yaml", text: decodeText([]byte(text)), isConfig: true}
	want := whole.yaml()
	got, problems := ParseAs("r.yaml", []byte(text), true)
	if problems.Render(nil) != whole.problems.Render(nil) || !bytes.Equal(got.JSON(), want.JSON()) {
		t.Fatalf("%.2000s\n got %.2000s %v\nwant %.2000s %v", text, got.JSON(), problems, want.JSON(), whole.problems)
	}
	for _, path := range []string{"tools a replay 0 result", "tools a replay 0 times", "tools b"} {
		if at, wantAt := got.Locate(strings.Fields(path), false), want.Locate(strings.Fields(path), false); at != wantAt {
			t.Errorf("%s is at %s, want %s, in\n%.2000s", path, at, wantAt, text)
		}
	}
	if got != nil {
		got.Walk(func(n *Node) { packed = packed || n.packed != nil })
	}
	return packed
}

func TestPackedResultsReadAsTheWholeFileDoes(t *testing.T) {
	many := func(format string) string {
		var text strings.Builder
		for i := range 4000 {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for result, wantPacked := range map[string]bool{
		"a: 1\n":                true,
		"a: |+\n  x\n  # y\n\n": true,
		"a:\n" + many("- %d\n# note\n") + "b: 2\n":     true,
		"a:\n  -\n" + many("    k%d: [1,\n      2]\n"): true,
		"a:\n  - |\n" + many("    k%d: text\n"):        true,
		"a:\n" + many("  word %d\n"):                   true,
		many("? k%d\n: - 1\n"):                         true,
		"a: &x 1\nb: *x\n":                             false,
		"&x a: 1\n":                                    false,
		"a: 1\n" + many("k%d: 1\n") + "a: 2\n":         false,
		"<<: {a: 1}\n" + many("k%d: 1\n") + "a: 2\n":   false,
		"a:\n" + many("  - %d\n") + "  - [\n":          false,
		"a:\n" + many("    k%d: 1\n") + "  wrong: 1\n": false,
		"a: !tag 1\n":                                  false,
		"- 1\n":                                        false,
		"{a: 1}\n":                                     false,
		"":                                             false,
	} {
		if packed := wantSameAsWhole(t, recordingOf(result)); packed != wantPacked {
			t.Errorf("packed is %v for %.100q", packed, result)
		}
	}
	if wantSameAsWhole(t, "recording: 1\ndata:\n  replay:\n    - result:\n        a: 1\n") {
		t.Error("what is no route's replay was packed")
	}
}

func randomTree(r *rand.Rand, depth int) any {
	if depth == 0 || r.IntN(6) == 0 {
		return []any{1, nil, true, "", "- a", "a: b", "# c\n- d\n\n  e: f", " x\n", "&a", "result:", "a\u0085\n\u2028\u2029", strings.Repeat("key ", 40)}[r.IntN(12)]
	}
	items, fields := []any{}, map[string]any{}
	for i := range r.IntN(12) {
		items = append(items, randomTree(r, depth-1))
		fields[fmt.Sprint(randomTree(r, 0), i)] = items[i]
	}
	if r.IntN(2) == 0 {
		return items
	}
	return fields
}

func TestWhatTheRecorderWritesIsPacked(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		text, err := Of(map[string]any{"v": randomTree(r, 5), "w": 1}, Pos{}).YAML(2)
		if err != nil || !wantSameAsWhole(t, recordingOf(string(text))) {
			t.Fatalf("%v; not packed:\n%.2000s", err, text)
		}
	}
}

// smallValues gives a recording of one result of about this size.
func smallValues(size int) []byte {
	const item = "    - id: 1234\n      name: some name\n      tags: [a, b]\n"
	return []byte(recordingOf("structuredContent:\n  items:\n" + strings.Repeat(item, size/(len(item)+30))))
}

// heldPerByte gives how much memory a parsed text holds, for each of its bytes.
func heldPerByte(t testing.TB, text []byte) float64 {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	root, problems := ParseAs("r.yaml", text, true)
	runtime.GC()
	runtime.ReadMemStats(&after)
	if root == nil || problems != nil {
		t.Fatal(problems)
	}
	runtime.KeepAlive(root)
	return (float64(after.HeapAlloc) - float64(before.HeapAlloc)) / float64(len(text))
}

func TestARecordingHoldsAboutItsSize(t *testing.T) {
	text := smallValues(1 << 20)
	if held := heldPerByte(t, text); held > 2 {
		t.Errorf("it holds %.1f times its %d bytes", held, len(text))
	}
	runtime.KeepAlive(text)
}

func BenchmarkLoadRecording(b *testing.B) {
	for name, text := range map[string][]byte{
		"values": smallValues(15 << 20),
		"text":   []byte(recordingOf("text: |\n" + strings.Repeat("  a line of a long text\n", 15<<20/34))),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			var held float64
			for b.Loop() {
				held = heldPerByte(b, text)
			}
			b.ReportMetric(held, "held-B/B")
		})
	}
}
