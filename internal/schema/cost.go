package schema

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
)

// A library can't be interrupted, so its work on a value is counted beforehand, against this allowance.
const librarySteps, libraryStepsPerValue = 1 << 19, 32

// The libraries work on exact fractions, which for 1e999999999 would take gigabytes, and gojsonschema panics on a
// number past float64. So such a number is replaced by uncheckable, and refused wherever a keyword would look at it.
const (
	maxDigits                      = 1000
	uncheckable    protocol.Number = "1.7976931348623157000e308"
	numberTooLarge                 = "is a number too large or too long to check"
)

func checkable(number string) bool {
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		if exponent, err := strconv.Atoi(number[i+1:]); err != nil || exponent > maxDigits || exponent < -maxDigits {
			return false
		}
	}
	_, err := strconv.ParseFloat(number, 64)
	return err == nil && len(number) <= maxDigits
}

// plainValue copies a value into the forms that both libraries take, and adds its count of leaves to size.
// Every number becomes a Number, since gojsonschema lets a Go int pass for any type.
func plainValue(v any, size *int) any {
	return protocol.MapLeaves(v, func(leaf any) any {
		*size++
		switch leaf := leaf.(type) {
		case int, float64:
			if raw, err := protocol.Marshal(leaf); err == nil {
				return protocol.Number(raw)
			}
			return uncheckable
		case protocol.Number:
			if !checkable(string(leaf)) {
				return uncheckable
			}
		case []byte:
			return base64.StdEncoding.EncodeToString(leaf)
		case protocol.Raw:
			if decoded, err := protocol.Decode(leaf); err == nil {
				return plainValue(decoded, size)
			}
		}
		return leaf
	})
}

// checkCost visits every pair of schema and value that a library might, and stops the walk if the library would take
// too long. It does not validate.
func (w *Walker) checkCost(n *Node, v any, path []string) {
	// Each error that a library makes has a copy of its path.
	if n == nil || !w.Spend(1+len(path)/4) {
		return
	}
	switch v := v.(type) {
	case protocol.Number:
		if n.readsNumbers && v == uncheckable {
			w.stop(numberTooLarge, path...)
		}
	case string:
		if n.Pattern.Backtracks() {
			w.Matches(n.Pattern, v)
			if w.Stopped != "" {
				w.stoppedAt = slices.Clone(path)
			}
		}
	case []any:
		w.Spend(len(v) / 8)
		for i, item := range v {
			at := append(path, strconv.Itoa(i)) //nolint:gocritic // siblings reuse the array; stop copies it
			w.checkCost(n.Item(i), item, at)
			n.each(onAny, func(sub *Node) { w.checkCost(sub, item, at) })
		}
	case map[string]any:
		w.Spend(len(v) / 8)
		for name, field := range v {
			at := append(path, name) //nolint:gocritic // as above
			visit := func(sub *Node) { w.checkCost(sub, field, at) }
			w.eachFieldSchema(n, name, visit)
			n.each(onAny, visit)
			n.each(onKeys, func(sub *Node) { w.checkCost(sub, name, at) })
		}
	}
	n.each(onValue, func(sub *Node) { w.checkCost(sub, v, path) })
}
