package importers

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
)

// Choose gives those of all that a pattern of --only matches, or all if there is none. A pattern that matches nothing
// is an error.
func Choose[T any](all []T, operation func(T) *config.Operation, only []string, problems *node.Problems) []T {
	for _, pattern := range only {
		if !slices.ContainsFunc(all, func(one T) bool { return operation(one).MatchesAny([]string{pattern}) }) {
			var names, tags []string
			for _, one := range all {
				op := operation(one)
				names, tags = append(names, op.Name, op.ID), append(tags, op.Tags...)
			}
			problems.Hintf(node.Pos{}, patternHint(pattern, names, tags), "--only %q matches nothing", pattern)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return len(only) > 0 && !operation(one).MatchesAny(only) })
}

// patternHint proposes the name or tag that a pattern is near, or else says what a pattern is.
func patternHint(pattern string, names, tags []string) string {
	tag, isTag := strings.CutPrefix(pattern, "tag:")
	if near := node.Nearest(pattern, names); near != "" && !isTag {
		return node.Suggestion(near)
	}
	if near := node.Nearest(tag, tags); near != "" {
		return node.Suggestion("tag:" + near)
	}
	return "a pattern is a tool's name, tag:NAME for a tag or folder, or http:METHOD; * matches any text"
}

// hasLogin matches a URL with a user, even where a "/" in the password makes that look like a host and a port.
var hasLogin = regexp.MustCompile(`^[^/]*//(?:[^/?#]*|[^/?#]*:.*)@`)

// Address gives an upstream's url: that of --url, with the server's path if it has none of its own, or else the
// server's. If the server has no host either, it warns of a guess, for the reason that unknown gives.
func Address(given string, server *url.URL, unknown string, problems *node.Problems) string {
	if given == "" {
		if !IsHTTP(server) {
			problems.Warnf(node.Pos{}, "edit it, or give --url", "%s, so the upstream's url is a guess", unknown)
			return "http://localhost" + server.EscapedPath()
		}
		return server.String()
	}
	if hasLogin.MatchString(given) {
		problems.Hintf(node.Pos{}, "leave them out, and give the upstream auth.basic with secrets; write an @ in a path as %40",
			"--url has a user or a password, which would be copied into the config")
		return ""
	}
	address, err := url.Parse(given)
	if err != nil || !IsHTTP(address) {
		problems.Hintf(node.Pos{}, "for example --url https://api.example.com", "--url is not an http or https URL")
		return ""
	}
	if strings.Trim(address.Path, "/") == "" {
		address.Path, address.RawPath = server.Path, server.RawPath
	}
	return address.String()
}

// IsHTTP reports whether an upstream can have this url.
func IsHTTP(address *url.URL) bool {
	return address.Hostname() != "" && (address.Scheme == "http" || address.Scheme == "https")
}
