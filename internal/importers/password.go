package importers

import (
	"regexp"
	"strings"
)

var (
	// urlLogin finds the user and the password of a URL. The user may be a {{variable}}, and the password may have an
	// unescaped "/", "?", "#" or "@".
	urlLogin = regexp.MustCompile(`(://(?:\{\{[^{}]+\}\}|[^/?#\s:\[{}"'<>])*:)([^\s"'<>@]+(?:@[^\s"'<>@/?#]*)*)@`)
	// portAndPath matches what urlLogin takes for a password in "http://host:8000/users/ann@example.com".
	portAndPath = regexp.MustCompile(`^(?:\d+|\{\{[^{}]+\}\})[/?#]`)
	delimiters  = strings.NewReplacer("/", "%2F", "?", "%3F", "#", "%23")
)

// ReplacePasswords changes the password of each URL in a text.
func ReplacePasswords(text string, change func(password string) string) string {
	return urlLogin.ReplaceAllStringFunc(text, func(match string) string {
		m := urlLogin.FindStringSubmatch(match)
		if portAndPath.MatchString(m[2]) {
			return match
		}
		return m[1] + change(m[2]) + "@"
	})
}

// EscapeDelimiters escapes the characters that would end a URL's host, so that a password can stand before it.
func EscapeDelimiters(password string) string { return delimiters.Replace(password) }

// EscapePassword gives a URL in which no part of the password can be taken for the path or the query. It need have no scheme.
func EscapePassword(address string) string {
	start := ""
	if before, _, _ := strings.Cut(address, "/"); !strings.HasPrefix(address[len(before):], "//") {
		start = "://"
	}
	return ReplacePasswords(start+address, EscapeDelimiters)[len(start):]
}
