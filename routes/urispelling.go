package routes

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"mcpproxy/internal/protocol"
)

// uriMatcher reports whether one of a URI's readings names something. It errs on the side of yes, so it is for
// keeping callers out, and not for choosing a route.
type uriMatcher func(reading string) bool

// readings gives the ways in which servers take a URI, in lower case since many file systems ignore case:
// as written, as plainURI has it, and the same but with an escaped slash kept inside its segment.
func readings(uri string) []string {
	lower := strings.ToLower(uri)
	return []string{lower, foldURI(uri), foldURI(strings.ReplaceAll(lower, "%2f", "%252f"))}
}

func foldURI(uri string) string { return strings.ToLower(plainURI(uri)) }

// globMatcher is for a pattern of exclude.
func globMatcher(pattern string) uriMatcher {
	forms := []string{strings.ToLower(pattern)}
	if !strings.ContainsAny(pattern, "?#") {
		forms = append(forms, foldURI(pattern))
	}
	return func(reading string) bool { return protocol.MatchAny(forms, reading) }
}

var templateExpression = regexp.MustCompile(`\{[^{}]+\}`)

// templateMatcher is for a URI or a resource template, with any query and fragment.
func templateMatcher(template string) uriMatcher {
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
	plain := strings.ToValidUTF8(foldURI(marked), "\uFFFD")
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

// plainURI gives a URI as a lenient server would read it: decoded, with its dots resolved and no query or fragment.
func plainURI(uri string) string {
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
