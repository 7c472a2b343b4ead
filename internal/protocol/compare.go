package protocol

import (
	"bytes"
	"cmp"
	"reflect"
	"strconv"
	"strings"
)

// SameValue compares JSON values, and numbers by their exact value: 1.50 is 1.5, and no digit of a long id is lost.
func SameValue(a, b any) bool { return reflect.DeepEqual(ByValue(a), ByValue(b)) }

// ByValue copies a JSON value with one spelling for equal numbers.
func ByValue(v any) any {
	return MapLeaves(v, func(part any) any {
		switch part.(type) {
		case int, float64, Number:
			return normalNumber(part)
		}
		return part
	})
}

func normalNumber(v any) any {
	// It works on the digits, since a float would lose some and a fraction can be as large as its exponent says.
	text, _ := Marshal(v)
	mantissa, power, _ := strings.Cut(strings.ToLower(string(text)), "e")
	exponent, err := strconv.ParseInt(cmp.Or(power, "0"), 10, 32)
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "-0")
	significant := strings.TrimRight(digits, "0")
	switch exponent += int64(len(digits) - len(significant) - len(fraction)); {
	case digits == "":
		return 0
	case err != nil:
		return v
	case whole[0] == '-':
		significant = "-" + significant
	}
	return Number(significant + "e" + strconv.FormatInt(exponent, 10))
}

// Equal compares JSON texts, whatever their spacing and order of keys. Numbers must be spelt alike, and nil is null.
func Equal(a, b Raw) bool {
	if bytes.Equal(a, b) {
		return true
	}
	x, _ := Decode(a)
	y, _ := Decode(b)
	return reflect.DeepEqual(x, y)
}
