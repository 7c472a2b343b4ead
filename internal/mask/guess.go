package mask

import (
	"regexp"
	"strings"
)

var (
	credentialName = regexp.MustCompile(`(?i)(key|token|secret|pass(word|wd|phrase)?|pwd|auth(orization)?|bearer|credentials?|cookie|sig(nature)?|` +
		`sess(ion)?|sid|jwt|ticket|csrf|xsrf|appid)[-_.]?(id|value|\d+)?$`)
	identifierName = regexp.MustCompile(`.([-_.](?i:id|uuid|guid)|[a-z]I[dD])$`)
	longWord       = regexp.MustCompile(`[A-Za-z0-9]{12,}`)
)

// NamesCredential reports whether a name, such as api_key or JSESSIONID, says that its value is a credential.
func NamesCredential(name string) bool { return credentialName.MatchString(name) }

// NamesIdentifier reports whether a name, such as user_id or accountId, says that its value is the id of something.
func NamesIdentifier(name string) bool {
	return identifierName.MatchString(name) && !NamesCredential(name)
}

// LooksLikeToken reports whether a value that nobody declared a secret is one all the same: by its name, or because it
// has a long run of letters and digits and is neither an address nor the id of something.
func LooksLikeToken(name, value string) bool {
	if NamesCredential(name) {
		return true
	}
	if NamesIdentifier(name) || strings.Contains(value, "://") || strings.ContainsAny(value, "@ ") {
		return false
	}
	for _, word := range longWord.FindAllString(value, -1) {
		if strings.ContainsAny(word, "0123456789") || word[1:] != strings.ToLower(word[1:]) && word != strings.ToUpper(word) {
			return true
		}
	}
	return false
}
