package httpstep

import (
	"net/url"
	"regexp"
	"strings"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

// notes gives what only the headers of a reply say, or nil.
func (s *step) notes(r *engine.Runner, got *engine.Reply) *engine.Notes {
	var next, location string
	if got.Header["Link"] != nil {
		next = upstream.Links(got.Header, got.URL)["next"]
	}
	if values := got.Header["Location"]; len(values) > 0 {
		location = withoutCredentials(values[0], r.ErrorMasker())
	}
	total := upstream.Total(got.Header)
	if next == "" && location == "" && total == "" {
		return nil
	}
	notes := &engine.Notes{More: next != "", Total: total, Location: location}
	// Calling a route again would repeat its writes too.
	if notes.More && r.Callee.Kind == protocol.Tool && !s.facts.Writes {
		notes.Next = s.nextArguments(r, got.URL, next)
	}
	return notes
}

var (
	userInURL  = regexp.MustCompile(`^([^/?#]*//)[^/?#]*@`)
	namedValue = regexp.MustCompile(`[?&;#][^?&;#=]+=[^?&;#]*`)
)

// withoutCredentials gives a link less its user and password, and with stars for each value in it that is a credential,
// by its name or because the masker knows it.
func withoutCredentials(link string, masker *mask.Masker) string {
	link = userInURL.ReplaceAllString(strings.ToValidUTF8(link, "\uFFFD"), "$1")
	return namedValue.ReplaceAllStringFunc(link, func(pair string) string {
		name, value, _ := strings.Cut(pair, "=")
		if plain, _ := url.QueryUnescape(name[1:]); namesCredential(plain) {
			return name + "=" + mask.Stars
		}
		return name + "=" + masker.Text(value)
	})
}

// namesCredential is false for the likes of page_token.
func namesCredential(name string) bool {
	return mask.NamesCredential(name) && !positionName.MatchString(name)
}
