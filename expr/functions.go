package expr

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"math"
	"net/url"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

const variadic = -1

// function adds to expr's functions, or replaces the one of its name. It has either unary or call.
type function struct {
	arity int
	unary func(any) any
	call  func(s *Scope, args []any) any
	// impure keeps a call from being evaluated at load.
	impure bool
	// selfCharged is set if it charges for its result, or allocates none.
	selfCharged bool
	// writes is set if it writes its argument out as text.
	writes bool
}

func unary(fn func(any) any) function { return function{arity: 1, unary: fn} }

var functions = map[string]function{
	"uuid":       {impure: true, call: newUUID},
	"fake":       {arity: 1, impure: true, call: fake},
	"example":    {impure: true, call: example},
	"sha256":     unary(sha256Hex),
	"hmacSHA256": {arity: 2, call: hmacHex},
	"bytes":      unary(func(v any) any { return content(v) }),
	"segments":   unary(segments),
	"urlPath":    unary(escapePath),
	"fromYAML":   {arity: variadic, call: fromYAML},
	"fail":       unary(func(message any) any { return raise("%w", Refusal(must(Text(message)))) }),
	"style":      {arity: variadic, call: styleText},

	"string":   {arity: 1, unary: toText, writes: true},
	"toJSON":   {arity: 1, unary: toJSON, writes: true},
	"toXML":    {arity: 1, unary: toXML, writes: true},
	"fromJSON": {arity: 1, selfCharged: true, call: fromJSON},
	"toBase64": unary(func(v any) any { return base64.StdEncoding.EncodeToString(content(v)) }),

	"split":      splitter(strings.SplitN),
	"splitAfter": splitter(strings.SplitAfterN),

	"int":   unary(toInt),
	"abs":   unary(absolute),
	"round": unary(rounding(math.Round)),
	"floor": unary(rounding(math.Floor)),
	"ceil":  unary(rounding(math.Ceil)),
	"max":   {arity: variadic, selfCharged: true, call: minOrMax(1)},
	"min":   {arity: variadic, selfCharged: true, call: minOrMax(-1)},

	"get":       {arity: 2, selfCharged: true, call: func(_ *Scope, args []any) any { return lookupOrNil(args[0], args[1]) }},
	"keys":      unary(byKey(func(key string, _ any) any { return key })),
	"values":    unary(byKey(func(_ string, v any) any { return v })),
	"toPairs":   {arity: 1, call: toPairs},
	"fromPairs": unary(fromPairs),
	"sort":      {arity: variadic, call: sortItems},
	"uniq":      {arity: 1, call: unique},
	"concat":    {arity: variadic, selfCharged: true, call: concat},
	"flatten":   {arity: 1, selfCharged: true, call: func(s *Scope, args []any) any { return flatten(s, []any{}, items(args[0])) }},
}

func sha256Hex(v any) any {
	sum := sha256.Sum256(content(v))
	return hex.EncodeToString(sum[:])
}

func hmacHex(_ *Scope, args []any) any {
	mac := hmac.New(sha256.New, content(args[0]))
	mac.Write(content(args[1]))
	return hex.EncodeToString(mac.Sum(nil))
}

func toJSON(v any) any {
	v, _ = timesToText(v)
	return string(must(protocol.Marshal(v)))
}

func fromJSON(s *Scope, args []any) any {
	v, err := protocol.SelectAll.Decode(content(args[0]), s.allocate)
	if err != nil {
		return raise("fromJSON: %w", err)
	}
	return v
}

// Refusal is the error of fail(), which has the author's own words.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// fromYAML takes the text, and optionally a name for it in errors.
func fromYAML(s *Scope, args []any) any {
	if len(args) != 1 && len(args) != 2 {
		return raise("fromYAML() takes the text, and optionally its name")
	}
	text, name := content(args[0]), "fromYAML"
	if len(args) == 2 {
		name = must(Text(args[1]))
	}
	s.charge(yamlCost(text))
	v, err := node.ParseYAML(name, text)
	if err != nil {
		return raise("%w", Refusal(err.Error()))
	}
	return v
}

// yamlCost is about what parsing takes: a few copies of the text, and nodes for each mark that can start a value.
func yamlCost(text []byte) int {
	const perMark = 500
	cost := 4 * len(text)
	for _, mark := range []string{"- ", "-\n", ":", ",", "[", "{", "? ", "?\n"} {
		cost += perMark * bytes.Count(text, []byte(mark))
	}
	return cost
}

// escapePath escapes each segment of a path.
func escapePath(path any) any {
	return strings.Join(mapItems(strings.Split(must(Text(path)), "/"), url.PathEscape), "/")
}
