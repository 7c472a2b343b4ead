package expr

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"time"

	"mcpproxy/internal/protocol"

	"github.com/expr-lang/expr/vm/runtime"
)

var (
	arithmetic = map[string]func(a, b any) any{
		"-": subtract, "*": multiply, "/": divide, "%": modulo, "**": power, "^": power,
	}
	comparisons = map[string]func(a, b any) bool{
		"==": equal,
		"!=": func(a, b any) bool { return !equal(a, b) },
		"<":  func(a, b any) bool { return compare(a, b) < 0 },
		">":  func(a, b any) bool { return compare(a, b) > 0 },
		"<=": func(a, b any) bool { return compare(a, b) <= 0 },
		">=": func(a, b any) bool { return compare(a, b) >= 0 },
		"in": contains,
	}
)

// compute applies an operator: to two ints with whole, which reports whether the result fits, and to any other
// pair with expr's own.
func compute(a, b any, whole func(x, y int) (int, bool), other func(a, b any) any) any {
	a, b = operand(a), operand(b)
	x, okX := a.(int)
	y, okY := b.(int)
	if !okX || !okY {
		return toJSONValue(other(a, b))
	}
	result, fits := whole(x, y)
	if !fits {
		return overflow()
	}
	return result
}

func bothText(a, b any) bool {
	_, okA := a.(string)
	_, okB := b.(string)
	return okA && okB
}

func add(a, b any) any {
	return compute(a, b, func(x, y int) (int, bool) { return x + y, (x+y > x) == (y > 0) }, runtime.Add)
}

func subtract(a, b any) any {
	return compute(a, b, func(x, y int) (int, bool) { return x - y, (x-y < x) == (y > 0) }, runtime.Subtract)
}

func multiply(a, b any) any { return compute(a, b, product, runtime.Multiply) }

func product(x, y int) (int, bool) {
	return x * y, x == 0 || x*y/x == y && (x != -1 || y != math.MinInt)
}

func negate(v any) any {
	if d, ok := v.(time.Duration); ok {
		return -d
	}
	return subtract(0, v)
}

// divide gives an int if that is exact, which keeps every digit of a large one.
func divide(a, b any) any {
	a, b = operand(a), operand(b)
	if b == 0 || b == 0.0 {
		return raise("division by zero")
	}
	x, okX := a.(int)
	y, okY := b.(int)
	switch {
	case okX && y == -1:
		return negate(x)
	case okX && okY && x%y == 0:
		return x / y
	}
	return finite(runtime.Divide(a, b))
}

func modulo(a, b any) any {
	x, y := needInt(a), needInt(b)
	if y == 0 {
		return raise("division by zero")
	}
	return x % y
}

func power(a, b any) any {
	a, b = operand(a), operand(b)
	base, okBase := a.(int)
	exponent, okExponent := b.(int)
	if !okBase || !okExponent || exponent < 0 || -1 <= base && base <= 1 {
		f := finite(runtime.Exponent(a, b))
		if i, ok := asInt(f); ok && okBase && okExponent {
			return i
		}
		return f
	}
	result := 1
	for range exponent {
		var fits bool
		if result, fits = product(result, base); !fits {
			return overflow()
		}
	}
	return result
}

func compare(a, b any) int {
	if order, ok := compareNumbers(a, b); ok {
		return order
	}
	switch {
	case typeName(a) != typeName(b) || a == nil:
		raise("can't compare %s with %s", typeName(a), typeName(b))
	case runtime.Less(a, b):
		return -1
	case runtime.More(a, b):
		return 1
	}
	return 0
}

func equal(a, b any) bool {
	switch x := a.(type) {
	case nil, bool, string:
		return a == b
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, equal)
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && maps.EqualFunc(x, y, equal)
	case []byte:
		y, ok := b.([]byte)
		return ok && bytes.Equal(x, y)
	}
	if order, ok := compareNumbers(a, b); ok {
		return order == 0
	}
	return runtime.Equal(a, b)
}

func contains(item, collection any) bool {
	switch c := collection.(type) {
	case nil:
	case []any:
		return slices.ContainsFunc(c, func(v any) bool { return equal(item, v) })
	case map[string]any:
		return !isAbsent(lookup(c, item))
	default:
		raise("in needs an array or an object on its right, not %s; for text, use contains", typeName(c))
	}
	return false
}

// bounds are the two ends of a range or a slice.
type bounds struct{ from, to int }

func newBounds(from, to any) any { return bounds{needInt(from), needInt(to)} }

func inRange(v, span any) bool {
	i, ok := asInt(v)
	return ok && span.(bounds).from <= i && i <= span.(bounds).to
}

func integers(first, last any) any {
	from, to := needInt(first), needInt(last)
	if to < from {
		return []int{}
	}
	if uint(to-from) >= maxRange {
		return raise("a range may have at most %d items", maxRange)
	}
	return runtime.MakeRange(from, to)
}

// lookup gives a field or an item of v, or absent.
func lookup(v, key any) any {
	switch v := v.(type) {
	case map[string]any:
		if key == nil {
			break
		}
		if field, ok := v[keyText(key)]; ok {
			return field
		}
	case protocol.Partial:
		if key == nil {
			break
		}
		if field, ok := v.Get(keyText(key)); ok {
			return field
		}
	case []any:
		i, ok := asInt(key)
		if i < 0 {
			i += len(v)
		}
		if ok && 0 <= i && i < len(v) {
			return v[i]
		}
	}
	return absent{}
}

func lookupOrNil(v, key any) any { return orNil(lookup(v, key)) }

// sliceValue slices text by characters, as len counts them.
func sliceValue(v, span any) any {
	b := span.(bounds)
	switch v := v.(type) {
	case nil:
		return nil
	case string:
		return sliceText(v, b)
	case []byte:
		return slice(v, b)
	}
	return slice(items(v), b)
}

func slice[T any](list []T, b bounds) []T {
	from, to := b.within(len(list))
	return list[from:to:to]
}

// within gives the ends of a slice of something of this length. A negative one counts from the end.
func (b bounds) within(length int) (from, to int) {
	clamp := func(i int) int {
		if i < 0 {
			i += length
		}
		return max(0, min(i, length))
	}
	to = clamp(b.to)
	return min(clamp(b.from), to), to
}
