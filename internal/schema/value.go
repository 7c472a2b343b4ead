package schema

import (
	"encoding/base64"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
)

// The libraries work on exact fractions, which for 1e999999999 would take gigabytes, and gojsonschema panics on a
// number past float64. So such a number is swapped for a stand-in, and refused wherever a keyword would look at it.
const (
	maxDigits                   = 1000
	uncheckable protocol.Number = "1.7976931348623157000e308"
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
