package example

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"mcpproxy/internal/schema"
)

// textTries is how many texts are tested against the patterns and lengths in one try at a value.
const textTries = 24

func (b *builder) text(a *attempt, at *location) (any, *unsatisfiable) {
	least, most, failure := a.size(at, "Length", func(n *schema.Node) schema.Range { return n.Length })
	if failure != nil {
		return nil, failure
	}
	var patterns []*schema.Pattern
	format := ""
	for _, n := range a.all {
		format = cmp.Or(format, n.Format())
		if n.Pattern != nil {
			patterns = append(patterns, n.Pattern)
		}
	}
	var text string
	for try := 0; try < textTries && b.Spend(1+least/64); try++ {
		length := least + b.IntN(min(most-least, 12+a.try)+1)
		switch formatted := b.formatted(format); {
		case formatted != "" && (patterns == nil || try < 4):
			text = b.resizeFormatted(formatted, format, least, most)
		case patterns != nil && (try > 0 || a.try > 0):
			text = b.textMatchingAll(patterns, length, least)
		case a.try < 4:
			text = b.resize(b.textForName(at), least, most)
		default:
			text = b.textMatching(nil, length, false)
		}
		size := utf8.RuneCountInString(text)
		if least <= size && size <= most && !slices.ContainsFunc(patterns, func(p *schema.Pattern) bool { return !b.Matches(p, text) }) {
			break
		}
	}
	return text, nil
}

func (b *builder) resize(text string, least, most int) string {
	runes := []rune(text)
	for len(runes) < least {
		runes = append(runes, []rune(" "+b.word())...)
	}
	if runes = runes[:min(len(runes), most)]; len(runes) > 0 && runes[len(runes)-1] == ' ' {
		runes[len(runes)-1] = 's'
	}
	return string(runes)
}

// resizeFormatted changes the length of the formats that have a part of free length.
func (b *builder) resizeFormatted(text, format string, least, most int) string {
	if least <= len(text) && len(text) <= most {
		return text
	}
	var before, after string
	switch format {
	case "email", "idn-email":
		after = "@example.com"
	case "hostname", "idn-hostname":
		after = ".example.com"
	case "uri", "url", "iri":
		before = "https://example.com/"
	default:
		if schema.IsStandardFormat(format) && !strings.HasSuffix(format, "reference") {
			return text
		}
	}
	free := min(max(len(text), least), most) - len(before+after)
	if free < 1 && before+after != "" {
		short := strings.NewReplacer("example.com", "a.test")
		before, after = short.Replace(before), short.Replace(after)
		free = most - len(before+after)
	}
	return before + b.textMatching(nil, free, false) + after
}

// textMatchingAll gives text for one of the patterns, or for all of them joined. It pads the text to the least
// length at a random place, which may break an anchor: the caller tests the result.
func (b *builder) textMatchingAll(patterns []*schema.Pattern, length, least int) string {
	shuffle(b.Rand, patterns)
	parts := make([]string, pick(b.Rand, 1, len(patterns)))
	for i := range parts {
		parts[i] = b.textMatching(patterns[i], length/len(parts), b.IntN(2) == 0)
	}
	padding := b.textMatching(nil, least-utf8.RuneCountInString(strings.Join(parts, "")), false)
	return strings.Join(slices.Insert(parts, b.IntN(len(parts)+1), padding), "")
}

// These rewrite a pattern for Go's parser, which has no lookarounds and spells a code point in another way.
var (
	lookaround = regexp.MustCompile(`\(\?<?[=!](?:\\.|\[(?:\\.|[^\]\\])*\]|\((?:\\.|[^()\\])*\)|[^()\\])*\)`)
	codePoint  = regexp.MustCompile(`\\u(?:([0-9a-fA-F]{4})|\{([0-9a-fA-F]+)\})`)
)

// textMatching gives text that is likely to match p and to be about this long. Without a pattern it gives letters.
// Greedy lets the first repetition take all the length that is to spare.
func (b *builder) textMatching(p *schema.Pattern, length int, greedy bool) string {
	source := "[a-z]*"
	if p != nil {
		source = p.Source
	}
	if p.Backtracks() {
		source = codePoint.ReplaceAllString(lookaround.ReplaceAllString(source, ""), `\x{$1$2}`)
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return b.word()
	}
	s := regexpWriter{builder: b, spare: length - shortest(tree), greedy: greedy || p == nil, anyPrintable: p.Backtracks()}
	s.write(tree)
	return string(s.out)
}

// regexpWriter writes a text that a regular expression matches.
type regexpWriter struct {
	*builder
	out []rune
	// spare is how many characters may be written beyond the fewest possible.
	spare int
	// anyPrintable draws on all printable characters, so that a lookahead that was removed may still be met.
	greedy, anyPrintable bool
}

func (s *regexpWriter) write(re *syntax.Regexp) {
	if !s.Spend(1) {
		return
	}
	switch re.Op {
	case syntax.OpLiteral:
		s.out = append(s.out, re.Rune...)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		s.character([]rune{' ', '~'})
	case syntax.OpCharClass:
		s.character(re.Rune)
	case syntax.OpAlternate:
		choice := pick(s.Rand, re.Sub...)
		s.spare -= shortest(choice) - shortest(re)
		s.write(choice)
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			s.write(sub)
		}
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		least, most := repeats(re)
		each := max(shortest(re.Sub[0]), 1)
		more := min(max(s.spare, 0)/each, most-least)
		if !s.greedy {
			more = s.IntN(more + 1)
		}
		s.spare -= more * each
		for range least + more {
			s.write(re.Sub[0])
		}
	}
}

// character writes one from ranges, which are pairs of first and last, and prefers those that read well.
func (s *regexpWriter) character(ranges []rune) {
	tiers := []string{"az09", "AZ", "!~", "  "}
	if s.anyPrintable {
		tiers = []string{pick(s.Rand, "az", "AZ", "09", "!~"), "!~"}
	}
	for _, tier := range tiers {
		var open []rune
		for i := 0; i < len(ranges); i += 2 {
			for k := 0; k < len(tier); k += 2 {
				for c := max(ranges[i], rune(tier[k])); c <= min(ranges[i+1], rune(tier[k+1])); c++ {
					open = append(open, c)
				}
			}
		}
		if open != nil && (tier != "az09" || len(open) > 10 || s.IntN(2) == 0 || ranges[len(ranges)-1] < 'A') {
			s.out = append(s.out, pick(s.Rand, open...))
			return
		}
	}
	if len(ranges) > 0 {
		i := 2 * s.IntN(len(ranges)/2)
		s.out = append(s.out, ranges[i]+s.Int32N(min(ranges[i+1]-ranges[i]+1, 256)))
	}
}

func repeats(re *syntax.Regexp) (least, most int) {
	switch {
	case re.Op == syntax.OpQuest:
		return 0, 1
	case re.Op == syntax.OpPlus:
		return 1, maxSize
	case re.Op == syntax.OpStar || re.Max < 0:
		return re.Min, maxSize
	}
	return re.Min, re.Max
}

// shortest gives the length of the shortest text that re matches.
func shortest(re *syntax.Regexp) (length int) {
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpCharClass:
		return 1
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		least, _ := repeats(re)
		return least * shortest(re.Sub[0])
	}
	for i, sub := range re.Sub {
		if next := shortest(sub); re.Op != syntax.OpAlternate {
			length += next
		} else if i == 0 || next < length {
			length = next
		}
	}
	return length
}
