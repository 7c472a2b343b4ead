package node

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mcpproxy/internal/mask"
)

var (
	// credentialKey ends where a credential may start. The first key of a line may have lost its colon.
	credentialKey = regexp.MustCompile(`(?i)^\s*[\w-]*(` + mask.CredentialWords + `|bearer)[\w-]*\s|(` + mask.CredentialWords + `|bearer)[\w-]*["']?\s*:`)
	firstKey      = regexp.MustCompile(`^\s*["']?([\w-]*)`)
	// lineParts finds what is kept, expressions and keys, and in its group any other word.
	lineParts = regexp.MustCompile(`\$\{\{.*?\}\}|(?:^|[{,])\s*["']?[\w-]+["']?:(?:\s|$)|([^\s"'{}\[\],]+)`)
)

// RedactUnparsed redacts what may be credentials in the problems of files that did not parse, and in their lines.
// It has to guess from the text, since such a file's secrets never become known.
func (s *Sources) RedactUnparsed(problems Problems, sections []string) {
	files, replacers := map[string][]string{}, map[Pos]*strings.Replacer{}
	starts, redacted := map[string][]int{}, map[Pos]string{}
	for i, p := range problems {
		at := Pos{File: p.Pos.File, Line: p.Pos.Line}
		if files[at.File] == nil {
			data, _ := s.recorded(at.File)
			files[at.File] = strings.Split(decodeText(data), "\n")
			starts[at.File] = credentialStarts(files[at.File], sections)
		}
		if at.Line < 1 || at.Line > len(files[at.File]) {
			continue
		}
		if replacers[at] == nil {
			redacted[at], replacers[at] = redactLine(files[at.File][at.Line-1], starts[at.File][at.Line-1])
		}
		problems[i].Message = replacers[at].Replace(p.Message)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.redacted = redacted
}

// credentialStarts gives for each line the offset from which it may hold credentials.
func credentialStarts(lines, sections []string) []int {
	starts := make([]int, len(lines))
	keysIndent := -1 // that of api_keys, while under it
	for i, line := range lines {
		// Only a known key ends api_keys, since the indentation may be what is wrong.
		indent, name := len(line)-len(strings.TrimLeft(line, " \t")), firstKey.FindStringSubmatch(line)[1]
		if indent <= keysIndent && (name == "oidc" || slices.Contains(sections, name)) {
			keysIndent = -1
		}
		if keysIndent >= 0 {
			continue
		}
		starts[i] = len(line)
		if key := credentialKey.FindStringIndex(line); key != nil {
			starts[i] = key[1]
		}
		if strings.Contains(line[:starts[i]], "api_keys") {
			keysIndent = indent
		}
	}
	return starts
}

// redactLine puts a star for each character of a line's values from an offset on, so that columns still hold.
// The replacer takes the same values out of a message, which may quote one without its tag or alias mark.
func redactLine(line string, from int) (string, *strings.Replacer) {
	var out strings.Builder
	var pairs []string
	done := 0
	for _, part := range lineParts.FindAllStringSubmatchIndex(line, -1) {
		if start, end := max(part[2], from), part[3]; start < end {
			word := line[start:end]
			out.WriteString(line[done:start] + strings.Repeat("*", utf8.RuneCountInString(word)))
			done, word = end, strings.TrimLeft(word, "!&*")
			if len(word) >= ShortestQuoted {
				pairs = append(pairs, word, "***")
			}
		}
	}
	return out.String() + line[done:], strings.NewReplacer(pairs...)
}

// ShortestQuoted is the least length of a value that is taken for a credential. A shorter one is more likely an ordinary word.
const ShortestQuoted = 8
