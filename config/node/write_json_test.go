package node

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestJSONToYAMLInPiecesGivesTheSameText(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	keys := []string{"v", "", "no", "? a", "- a", "a: 0", "two\n\nlines", "ends\n", strings.Repeat("long ", 40) + "key"}
	for i := range 54 {
		inner := map[string]any{keys[r.IntN(len(keys))]: []any{randomTree(r, 3), []any{randomTree(r, 3), "a\n\n b"}}, "w": randomTree(r, 2)}
		n, depth := Of(map[string]any{keys[i%len(keys)]: inner, "x": randomTree(r, 3)}, Pos{}), r.IntN(4)
		want, err := n.YAML(depth)
		if err != nil {
			t.Fatal(err)
		}
		for _, pieceBytes := range []int{lineWidth, lineWidth + r.IntN(1000)} {
			if got, err := jsonToYAML(n.JSON(), depth, pieceBytes); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("in pieces of %d: %v\n%s\nwant\n%s", pieceBytes, err, got, want)
			}
		}
	}
}
