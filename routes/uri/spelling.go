package uri

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// Matcher reports whether one of a URI's readings names something. It errs on the side of yes, so it is for
// keeping callers out, and not for choosing a route.
type Matcher func(reading string) bool

// Readings gives the ways in which servers take a URI, in lower case since many file systems ignore case:
// as written, as Plain has it, and the same but with an escaped slash kept inside its segment.
func Readings(uri string) []string {
	lower := strings.ToLower(uri)
	return []string{lower, fold(uri), fold(strings.ReplaceAll(lower, "%2f", "%252f"))}
}

func fold(uri string) string { return strings.ToLower(Plain(uri)) }

// GlobMatcher is for a pattern of exclude.
func GlobMatcher(pattern string) Matcher {
	forms := []string{strings.ToLower(pattern)}
	if !strings.ContainsAny(pattern, "?#") {
		forms = append(forms, fold(pattern))
	}
	return func(reading string) bool { return protocol.MatchAny(forms, reading) }
}

var templateExpression = regexp.MustCompile(`\{[^{}]+\}`)

// Outline gives a template as a pattern, with * for each of its variables.
func Outline(template string) string { return templateExpression.ReplaceAllString(template, "*") }

// TemplateMatcher is for a URI or a resource template, with any query and fragment.
func TemplateMatcher(template string) Matcher {
	// These private-use characters stand for the variables while the text around them is made plain.
	const segment, segments, suffix = "\uE000", "\uE001", "\uE002"
	marked := templateExpression.ReplaceAllStringFunc(template, func(expression string) string {
		switch expression[1] {
		case '?', '&', '#':
			return "?"
		case '+', '/':
			return segments
		case '.', ';':
			return suffix
		}
		return segment
	})
	plain := strings.ToValidUTF8(fold(marked), "\uFFFD")
	return regexp.MustCompile("(?s)^" + strings.NewReplacer(segment, "[^/]+", segments, ".*", suffix, "[^/]*").Replace(regexp.QuoteMeta(plain)) + "$").MatchString
}

var (
	escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	// unseen is what URL parsers skip.
	unseen = regexp.MustCompile(`^[\x00- ]+|[\t\r\n]|[\x00- ]+$`)
	// localFile is each way to start the URI of a local file.
	localFile = regexp.MustCompile(`^(?i:file:(?://localhost/|/+))`)
)

// decoded leaves alone a "%" that starts no escape, and takes a backslash for a slash.
func decoded(uri string) string {
	uri = escape.ReplaceAllStringFunc(unseen.ReplaceAllString(uri, ""), func(code string) string {
		char, _ := url.PathUnescape(code) // the pattern has checked it
		return char
	})
	return strings.ReplaceAll(uri, `\`, "/")
}

// Plain gives a URI as a lenient server would read it: decoded, with its dots resolved and no query or fragment.
func Plain(uri string) string {
	if i := strings.IndexAny(uri, "?#"); i >= 0 {
		uri = uri[:i]
	}
	uri = localFile.ReplaceAllString(decoded(uri), "file:///")
	name, rest, ok := strings.Cut(uri, "://")
	if !ok || rest == "" {
		return uri
	}
	return strings.ToLower(name) + "://" + path.Clean(rest)
}

// Climbs reports whether a URI has a ".." segment, which could take it out of the template that it fits.
func Climbs(uri string) bool {
	return slices.Contains(strings.Split(decoded(uri), "/"), "..")
}
