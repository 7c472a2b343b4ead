package mask

import (
	"regexp"
	"slices"
	"strings"
)

// CredentialWords are those that the name of a credential is likely to have somewhere, as a regular expression.
const CredentialWords = `key|token|authorization|cookie|secret|password`

// ShortestGuess is the length from which a value that may be no secret at all is masked.
const ShortestGuess = 8

var (
	credentialWord = regexp.MustCompile(`(?i)` + CredentialWords)
	credentialName = regexp.MustCompile(`(?i)((api|access|secret|private|auth|app|client|license|subscription)[-_.]?key|token|secret|` +
		`pass(word|wd|phrase)|[-_.](pass|pwd|pat)|auth(orization)?|bearer|credentials?|cookie|signature|sess(ion)?|sid|jwt|csrf|xsrf|appid)` +
		`[-_.]?(id|value|\d+)?$`)
	identifierName = regexp.MustCompile(`[a-z]I[dD]$|(?i:[-_.](id|uuid|guid)|` +
		`(org(anization)?|tenant|account|user|team|project|workspace|company|customer|database|partition|sort)([-_.]?key)?)$`)
	longWord = regexp.MustCompile(`[A-Za-z0-9]{12,}`)
	// credentialForm finds, as one of its groups, a URL's password, a bearer token, or a token with its issuer's prefix.
	credentialForm = regexp.MustCompile(`://[^/\s:@]*:([^/\s@]+)@|(?i:bearer) (\S+)|` +
		`\b((?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|hf_)[\w-]{16,}|eyJ[\w-]+\.[\w.-]+)`)
)

// NamesCredential reports whether a name, such as api_key or JSESSIONID, says that its value is a credential.
func NamesCredential(name string) bool { return credentialName.MatchString(name) }

// MayNameCredential also holds for a name that only suggests it, such as X-Key or API_KEY_PROD.
func MayNameCredential(name string) bool {
	return credentialWord.MatchString(name) || NamesCredential(name)
}

// NamesIdentifier reports whether a name, such as user_id or tenant, says that its value is the id of something.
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
	return slices.ContainsFunc(longWord.FindAllString(value, -1), func(word string) bool {
		mixedCase := word[1:] != strings.ToLower(word[1:]) && word != strings.ToUpper(word)
		return mixedCase || strings.ContainsAny(word, "0123456789")
	})
}

// Credentials is values to mask. Secrets are masked everywhere, and Suspected, which may be ordinary data, only in logs
// and errors.
type Credentials struct{ Secrets, Suspected []string }

// All gives the values of both kinds.
func (c Credentials) All() []string { return slices.Concat(c.Secrets, c.Suspected) }

// Note adds a value that stands where credentials do, as whatever it looks like.
func (c *Credentials) Note(name, value string) {
	switch {
	case len(value) < ShortestGuess:
	case LooksLikeToken(name, value):
		c.Secrets = append(c.Secrets, value)
	default:
		c.Suspected = append(c.Suspected, value)
	}
}

// NoteSetting is Note for a header, variable or the like, which is ordinary data unless its name or form says otherwise.
func (c *Credentials) NoteSetting(name, value string) {
	found := credentialForm.FindAllStringSubmatch(value, -1)
	for _, groups := range found {
		c.Note("token", strings.Join(groups[1:], ""))
	}
	if found == nil && MayNameCredential(name) {
		c.Note(name, value)
	}
}
