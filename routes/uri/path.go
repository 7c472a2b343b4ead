package uri

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// PathPattern is a URL path as segments, in which * stands for a value. A step's may have ** for any segments.
type PathPattern []string

var pathVariable = regexp.MustCompile(`\{[^{}]*\}`)

// OperationPattern takes the path of an operation.
func OperationPattern(path string) PathPattern {
	return Segments(pathVariable.ReplaceAllString(path, "*"))
}

// Segments splits a path or its outline. It ignores letter case and extra slashes, as many servers do.
func Segments(path string) PathPattern {
	return strings.FieldsFunc(strings.ToLower(path), func(c rune) bool { return c == '/' })
}

// PathOfLink gives the part of a link's outline that an operation's path would have.
func PathOfLink(link, upstreamURL string) string {
	link, _, _ = strings.Cut(link, "?")
	base, err := url.Parse(upstreamURL)
	if err != nil {
		return link
	}
	link = strings.TrimPrefix(link, base.Scheme+"://"+base.Host)
	if !strings.HasPrefix(link, "/") {
		return "**/" + link // it starts from the latest reply
	}
	return strings.TrimPrefix(link, strings.TrimSuffix(base.Path, "/"))
}

// Covers reports whether each path that fits the other pattern fits this one.
func (p PathPattern) Covers(other PathPattern) bool {
	return slices.EqualFunc(p, other, protocol.Match)
}

// Fits reports whether an escaped path fits the pattern.
func (p PathPattern) Fits(path string) bool {
	return slices.EqualFunc(p, Segments(path), func(pattern, segment string) bool {
		plain, _ := url.PathUnescape(segment) // the proxy escaped it
		return protocol.Match(pattern, strings.ToLower(plain))
	})
}
