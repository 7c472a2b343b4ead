package schema

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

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
		w.checkTextCost(n, v, path)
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
			for _, p := range n.Patterns {
				w.noteMatch(p.Pattern, name, false)
			}
			w.eachFieldSchema(n, name, visit)
			n.each(onAny, visit)
			n.each(onKeys, func(sub *Node) { w.checkCost(sub, name, at) })
		}
	}
	n.each(onValue, func(sub *Node) { w.checkCost(sub, v, path) })
}

func (w *Walker) checkTextCost(n *Node, text string, path []string) {
	if len(text) > longText && n.Format() == "regex" && n.assertsFormat("regex") {
		w.stop("is too long to check as a regular expression", path...)
	}
	if n.Pattern == nil {
		return
	}
	refused := len(text) > longText && !n.doc.dynamic && (n.Types&StringType == 0 || !n.fitsLength(text) || n.enum != nil && !n.enum[text])
	w.noteMatch(n.Pattern, text, refused)
	if !refused && n.Pattern.Backtracks() {
		w.Matches(n.Pattern, text)
		if w.Stopped != "" {
			w.stoppedAt = slices.Clone(path)
		}
	}
}

// A library keeps about a kilobyte for each violation, and can't be told to stop: one message could cost gigabytes.
// So a value with more than largeValue parts is first given to it in small pieces, until there is enough to report.
// A piece takes at most smallPiece bytes of memory.
const largeValue, smallPiece = 20_000, longText

// pieceSearch follows only the schemas that are sure to apply, so all that it finds is a violation of the whole.
type pieceSearch struct {
	Walker
	library *library
	draft   bool
	found   []finding
}

// findInPieces gives the first violations inside a large value. Nil does not mean that the value is valid.
func (w *Walker) findInPieces(n *Node, v any, l *library, draft bool) []finding {
	if n.doc.dynamic {
		return nil
	}
	f := pieceSearch{Walker: Walker{Steps: walkSteps, ctx: w.ctx}, library: l, draft: draft}
	f.visit(n, v, make([]string, 0, 16))
	return f.found
}

func (f *pieceSearch) done() bool { return len(f.found) >= maxViolations || f.Stopped != "" }

func (f *pieceSearch) visit(n *Node, v any, path []string) {
	if n == nil || f.done() {
		return
	}
	if protocol.SizeUpTo(v, smallPiece) < smallPiece {
		if f.accepts(n, v) || f.done() || f.ctx != nil && f.interrupt(f.ctx.Err()) {
			return
		}
		// A piece that does not compile alone is left to the check of the whole.
		if validate, err := f.library.validator(n, f.draft); err == nil {
			f.found = append(f.found, prefixPaths(path, validate(plainValue(v, new(int))))...)
		}
		return
	}
	switch v := v.(type) {
	case string:
		if float64(utf8.RuneCountInString(v)) > n.Length.Max {
			f.found = append(f.found, finding{path: slices.Clone(path), keyword: "maxLength", want: strconv.FormatFloat(n.Length.Max, 'f', -1, 64)})
		}
	case []any:
		for i := 0; i < len(v) && !f.done(); i++ {
			f.visit(n.Item(i), v[i], append(path, strconv.Itoa(i)))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			f.eachFieldSchema(n, name, func(sub *Node) {
				if sub != n.Additional || !sub.RefusesAll() {
					f.visit(sub, v[name], append(path, name))
				} else if !f.done() {
					f.found = append(f.found, finding{path: extend(path, name), keyword: "additionalProperties"})
				}
			})
		}
	}
	n.eachCertain(TypesOf(v), func(part *Node) { f.visit(part, v, path) })
}

// prefixPaths puts path in front of the paths of findings, in place.
func prefixPaths(path []string, found []finding) []finding {
	for i, f := range found {
		found[i].path, found[i].forms = slices.Concat(path, f.path), prefixPaths(path, slices.Clone(f.forms))
	}
	return found
}

// subtractParts takes the number of v's parts from limit, and stops counting below zero.
func subtractParts(v any, limit int) int {
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && limit >= 0; i++ {
			limit = subtractParts(v[i], limit)
		}
	case map[string]any:
		for _, field := range v {
			if limit = subtractParts(field, limit); limit < 0 {
				break
			}
		}
	}
	return limit - 1
}
