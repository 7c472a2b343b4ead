package schema

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// textTries is how many texts are held against the patterns and lengths in one try at a value.
const textTries = 24

func (m *maker) text(f *form, at *place) (any, *impasse) {
	least, most, stuck := f.size(at, "Length", func(n *node) span { return n.length })
	if stuck != nil {
		return nil, stuck
	}
	var patterns []*pattern
	format := ""
	for _, n := range f.all {
		format = cmp.Or(format, n.format())
		if n.pattern != nil {
			patterns = append(patterns, n.pattern)
		}
	}
	var text string
	for try := 0; try < textTries && m.spend(1+least/64); try++ {
		length := least + m.IntN(min(most-least, 12+f.try)+1)
		switch formatted := m.formatted(format); {
		case formatted != "" && (patterns == nil || try < 4):
			text = m.resizeFormatted(formatted, format, least, most)
		case patterns != nil && (try > 0 || f.try > 0):
			text = m.matchingAll(patterns, length, least)
		case f.try < 4:
			text = m.resize(m.named(at), least, most)
		default:
			text = m.matching(nil, length, false)
		}
		size := utf8.RuneCountInString(text)
		if least <= size && size <= most && !slices.ContainsFunc(patterns, func(p *pattern) bool { return !m.matches(p, text) }) {
			break
		}
	}
	return text, nil
}

func (m *maker) resize(text string, least, most int) string {
	runes := []rune(text)
	for len(runes) < least {
		runes = append(runes, []rune(" "+m.word())...)
	}
	if runes = runes[:min(len(runes), most)]; len(runes) > 0 && runes[len(runes)-1] == ' ' {
		runes[len(runes)-1] = 's'
	}
	return string(runes)
}

// resizeFormatted changes the length of the formats that have a part of free length.
func (m *maker) resizeFormatted(text, format string, least, most int) string {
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
		if standardFormat(format) && !strings.HasSuffix(format, "reference") {
			return text
		}
	}
	free := min(max(len(text), least), most) - len(before+after)
	if free < 1 && before+after != "" {
		short := strings.NewReplacer("example.com", "a.test")
		before, after = short.Replace(before), short.Replace(after)
		free = most - len(before+after)
	}
	return before + m.matching(nil, free, false) + after
}

// matchingAll aims at one pattern or at all in a row, and pads the text where it hopes that no anchor is.
func (m *maker) matchingAll(patterns []*pattern, length, least int) string {
	shuffle(m.Rand, patterns)
	parts := make([]string, pick(m.Rand, 1, len(patterns)))
	for i := range parts {
		parts[i] = m.matching(patterns[i], length/len(parts), m.IntN(2) == 0)
	}
	padding := m.matching(nil, least-utf8.RuneCountInString(strings.Join(parts, "")), false)
	return strings.Join(slices.Insert(parts, m.IntN(len(parts)+1), padding), "")
}

// Go's parser has no lookarounds, which are left to chance, and spells a code point in another way.
var (
	lookaround = regexp.MustCompile(`\(\?<?[=!](?:\\.|\[(?:\\.|[^\]\\])*\]|\((?:\\.|[^()\\])*\)|[^()\\])*\)`)
	codePoint  = regexp.MustCompile(`\\u(?:([0-9a-fA-F]{4})|\{([0-9a-fA-F]+)\})`)
)

// matching gives text that is likely to match p and to be about this long. Without a pattern it gives letters.
// Greedy lets the first repetition take all the length that is to spare.
func (m *maker) matching(p *pattern, length int, greedy bool) string {
	source := "[a-z]*"
	greedy = greedy || p == nil
	if p != nil {
		source = p.source
		if p.linear == nil {
			source = codePoint.ReplaceAllString(lookaround.ReplaceAllString(source, ""), `\x{$1$2}`)
		}
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return m.word()
	}
	s := speller{maker: m, spare: length - shortest(tree), greedy: greedy, wild: p != nil && p.linear == nil}
	s.spell(tree)
	return string(s.out)
}

// speller writes a text that a regular expression matches.
type speller struct {
	*maker
	out []rune
	// spare is how many characters may be written beyond the fewest possible.
	spare int
	// wild draws on all printable characters, which gives a lookahead its chance.
	greedy, wild bool
}

func (s *speller) spell(re *syntax.Regexp) {
	if !s.spend(1) {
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
		s.spell(choice)
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			s.spell(sub)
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
			s.spell(re.Sub[0])
		}
	}
}

// character writes one from ranges, which are pairs of first and last, and prefers those that read well.
func (s *speller) character(ranges []rune) {
	tiers := []string{"az09", "AZ", "!~", "  "}
	if s.wild {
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
		return 1, maxExampleSize
	case re.Op == syntax.OpStar || re.Max < 0:
		return re.Min, maxExampleSize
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
