package expr

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
)

const (
	// maxExponent is how far an exponent is written out, which covers every float64.
	maxExponent = 400
	// maxExact is the most digits that are compared exactly, since that takes quadratic time.
	maxExact = 1000
)

// plainDigits writes a number without its exponent, unless that is above maxExponent.
func plainDigits(n protocol.Number) string {
	text := string(n)
	at := strings.IndexAny(text, "eE")
	if at < 0 {
		return text
	}
	exponent, err := strconv.Atoi(text[at+1:])
	if err != nil || exponent > maxExponent || exponent < -maxExponent {
		return text
	}
	mantissa := strings.TrimPrefix(text[:at], "-")
	sign := text[:at-len(mantissa)]
	whole, fraction, _ := strings.Cut(mantissa, ".")
	point := len(whole) + exponent
	digits := strings.Repeat("0", max(0, -point)) + whole + fraction + strings.Repeat("0", max(0, exponent-len(fraction)))
	point = max(0, point)
	whole = cmp.Or(strings.TrimLeft(digits[:point], "0"), "0")
	return strings.TrimSuffix(sign+whole+"."+digits[point:], ".")
}

// number gives a protocol.Number as an int if it is one, and otherwise as a float64. Other values pass.
func number(v any) any {
	n, ok := v.(protocol.Number)
	if !ok {
		return v
	}
	whole, fraction, _ := strings.Cut(plainDigits(n), ".")
	if i, err := strconv.Atoi(whole); err == nil && strings.Trim(fraction, "0") == "" {
		return i
	}
	// Out of range gives an infinity, which finite refuses before it can become a result.
	f, _ := n.Float64()
	return f
}

// operand is number for arithmetic, which refuses to round an integer that is written out in full.
func operand(v any) any {
	out := number(v)
	if n, ok := v.(protocol.Number); ok && !strings.ContainsAny(string(n), ".eE") {
		if _, ok := out.(int); !ok {
			return overflow()
		}
	}
	return out
}

func overflow() any {
	return raise("integer overflow: whole numbers have 64 bits; use float() if an approximation will do")
}

func finite(f float64) any {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return raise("the result is %v, which JSON can't hold", f)
	}
	return f
}

func asFloat(v any) (float64, bool) {
	switch v := number(v).(type) {
	case int:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}

// asInt accepts any whole number that fits, such as the 3.0 that 6 / 2 gives.
func asInt(v any) (int, bool) {
	switch v := number(v).(type) {
	case int:
		return v, true
	case float64:
		return int(v), v == math.Trunc(v) && math.Abs(v) < 1<<63
	}
	return 0, false
}

func needInt(v any) int {
	i, ok := asInt(v)
	if !ok {
		raise("expected a whole number of at most 64 bits, got %s", typeName(v))
	}
	return i
}

// compareNumbers orders two numbers by their digits, so that long ids that round alike still differ.
func compareNumbers(a, b any) (order int, ok bool) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, okX := asFloat(a)
	y, okY := asFloat(b)
	if !okX || !okY {
		return 0, false
	}
	if x == y && a != b && math.Abs(x) >= 1<<53 {
		if p, q := exact(a), exact(b); p != nil && q != nil {
			return p.Cmp(q), true
		}
	}
	return cmp.Compare(x, y), true
}

func exact(v any) *big.Rat {
	text := must(Text(v))
	if len(text) > maxExact || strings.ContainsAny(text, "eE") {
		return nil
	}
	r, _ := new(big.Rat).SetString(text)
	return r
}

// rounding is a function that makes a number whole, and gives an int if it fits.
func rounding(round func(float64) float64) func(any) any {
	return func(v any) any {
		switch n := operand(v).(type) {
		case int:
			return n
		case float64:
			if i, ok := asInt(round(n)); ok {
				return i
			}
			return finite(n)
		}
		return raise("expected a number, got %s", typeName(v))
	}
}

func toInt(v any) any {
	if text, ok := v.(string); ok {
		i, err := strconv.Atoi(text)
		if err != nil {
			return raise("int() needs text that is a whole number of at most 64 bits")
		}
		return i
	}
	if i, ok := rounding(math.Trunc)(v).(int); ok {
		return i
	}
	return overflow()
}

func absolute(v any) any {
	if compare(v, 0) < 0 {
		return negate(v)
	}
	return v
}
