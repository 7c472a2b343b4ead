package expr

import (
	"cmp"
	"errors"
	"strings"

	"mcpproxy/internal/budget"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"
)

const opener, closer = "${{", "}}"

// part is literal text, or else an expression.
type part struct {
	literal string
	value   *Template
	// segments is set for a call of segments(), whose slashes survive in a URL path.
	segments bool
	// markup is set for a call of toXML(), whose elements survive in a document.
	markup bool
}

// Parse compiles text that holds any number of ${{ }} markers. Its error is an *Error.
func Parse(text string, env *Env) (*Template, error) { return parse(text, env, false) }

// Condition compiles one boolean expression, written with or without the marker. Its error is an *Error.
func Condition(text string, env *Env) (*Template, error) {
	trimmed := strings.TrimSpace(text)
	if !strings.HasPrefix(trimmed, opener) {
		p, err := compile(text, 0, env, true)
		if err != nil && strings.Contains(text, opener) {
			return nil, errorAt(strings.Index(text, opener), oneCondition)
		}
		return p.value, err
	}
	t, err := parse(trimmed, env, true)
	if mistake, ok := errors.AsType[*Error](err); ok {
		mistake.offset += strings.Index(text, trimmed)
	}
	return t, err
}

const oneCondition = "a condition is one expression; put all of it inside one ${{ }}, or use no marker"

func parse(text string, env *Env, condition bool) (*Template, error) {
	if !strings.Contains(text, opener) {
		return Constant(text), nil
	}
	t := new(Template)
	var values []*Template
	for at := 0; at < len(text); {
		literal, rest, found := strings.Cut(text[at:], opener)
		if literal != "" {
			t.parts = append(t.parts, part{literal: literal})
		}
		if !found {
			break
		}
		start := at + len(literal) + len(opener)
		length, err := expressionLength(rest, start)
		if err != nil {
			return nil, err
		}
		if at = start + length + len(closer); condition && at < len(text) {
			return nil, errorAt(at, oneCondition)
		}
		p, err := compile(rest[:length], start, env, condition)
		if err != nil {
			return nil, err
		}
		t.parts, values = append(t.parts, p), append(values, p.value)
	}
	if len(t.parts) == 1 {
		values[0].parts = t.parts
		return values[0], nil
	}
	t.get = t.interpolate
	for _, value := range values {
		if value.constant {
			if _, err := value.Text(nil); err != nil {
				return nil, errorAt(strings.Index(text, opener), "%v", err)
			}
		}
	}
	if t.inheritFacts(values) {
		v, err := t.interpolate(nil)
		if err != nil {
			return nil, errorAt(strings.Index(text, opener), "%v", err)
		}
		t.setConstant(v)
	}
	return t, nil
}

func (t *Template) interpolate(s *Scope) (any, error) {
	out, longest := make([]byte, 0, 128), 0
	for _, p := range t.parts {
		if p.value == nil {
			out = append(out, p.literal...)
			continue
		}
		text, err := p.value.Text(s)
		if err != nil {
			return nil, err
		}
		// Text may grow as much as with +. Without a bound, a loop could double it until memory ran out.
		if longest = max(longest, len(text)); len(out)+len(text) > min(longest+vmBudget, maxAllocated) {
			return nil, p.value.withSource(errMemory)
		}
		if len(text) >= chargeStep && s != nil {
			if err := budget.Charge(s.ctx, len(text)); err != nil {
				return nil, p.value.withSource(err)
			}
		}
		out = append(out, text...)
	}
	return string(out), nil
}

// expressionLength finds the closing marker in text, which is at offset. It reads tokens, so that braces in
// strings and map literals close nothing.
func expressionLength(text string, offset int) (int, error) {
	tokens := lexer.New()
	tokens.Reset(file.NewSource(text))
	for depth := 0; ; {
		token, err := tokens.Next()
		switch {
		case err != nil:
			return 0, syntaxError(err, text, offset)
		case token.Is(lexer.EOF):
			return 0, errorAt(offset-len(opener), `${{ is never closed; end it with }}, or write ${{ "${{" }} for the marker itself`)
		case token.Is(lexer.Bracket, "{"):
			depth++
		case token.Is(lexer.Bracket, "}") && depth > 0:
			depth--
		case token.Is(lexer.Bracket, "}"):
			end := byteOffset(text, token.From)
			if !strings.HasPrefix(text[end:], closer) {
				return 0, errorAt(offset+end, "a single } closes nothing here; end the expression with }}")
			}
			return end, nil
		}
	}
}

// byteOffset converts expr's positions, which count runes.
func byteOffset(text string, runes int) int {
	for i := range text {
		runes--
		if runes < 0 {
			return i
		}
	}
	return len(text)
}

var plainSyntaxErrors = map[string]string{
	"unexpected token EOF":           "the expression ends too soon; add the missing value or bracket",
	`unexpected token Operator("=")`: "unexpected =; compare with ==",
	`unexpected token Operator(":")`: "unexpected colon; an object as the body of a loop needs parentheses, as in map(list, ({id: #}))",
	"literal not terminated":         "a string is never closed; add its closing quote",
}

func syntaxError(err error, source string, offset int) *Error {
	message, _, _ := strings.Cut(err.Error(), "\n")
	if located, ok := errors.AsType[*file.Error](err); ok {
		message, offset = located.Message, offset+byteOffset(source, located.From)
	}
	return errorAt(offset, "%s", jsonTypeNames.Replace(cmp.Or(plainSyntaxErrors[message], message)))
}
