package postman

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/mask"
)

// vault starts the name of a variable that Postman keeps as a secret. Credentials in the file are turned into such variables.
const vault = "vault:"

// writtenCredential matches the variable that stands for a credential written in the file.
var writtenCredential = regexp.MustCompile(`\{\{` + vault + `#\d+\}\}`)

var (
	// loginName matches the credentials with which a client signs in. Others, such as card_token, may be a call's data.
	loginName = regexp.MustCompile(`(?i)^(?:token|jwt|key)$|(?:api|access|refresh|auth|bearer|private|session|management|admin|app|bot)[-_. ]?(?:key|token)$|` +
		`secret(?:[-_.]?key)?$|pass(?:word|wd|phrase)$|^(?:pass|pwd|authorization)$`)
	pagingName = regexp.MustCompile(`(?i)pag(?:e|ing|ination)|next|continuation|cursor|sync|idempoten`)
	authScheme = regexp.MustCompile(`^(?i:bearer|basic|token) +`)
	// assignment finds a name with its value in a URL, JSON, XML, a header or a command line.
	assignment = regexp.MustCompile(`([A-Za-z][\w.-]*)(\\?["']?\s*[:=]\s*\\?["']|=|(?: [\w:]+="[^"<>]*")*>|: +)(?:(?i:bearer|basic|token) +)?([^\s"'<>&;,\\{}]+)`)
	userOption = regexp.MustCompile(`(?:-u|--user) +["']?[^\s:]+:([^\s"']+)`)
	word       = regexp.MustCompile(`[\w+/=.~-]{8,}`)
)

// certainty is how surely a place holds a credential.
type certainty int

const (
	// inData is a body or a path, where a name such as card_token is the call's own data.
	inData certainty = iota
	// inSetting is a header, a saved query or a variable, where any name of a credential counts.
	inSetting
	// inAuth is a field of an auth, which always does.
	inAuth
)

// secret is one credential.
type secret struct {
	// reference is the variable that stands for it in text.
	reference string
	// wanted is the name that it has in the file. Name is its own in the config, or "" until it is given one.
	wanted, name string
}

// credentials finds the credentials of one collection, and gives each a secret.
type credentials struct {
	variables variables
	// byVariable and byValue give the secret of a variable, and of a value that is written in the file.
	byVariable, byValue map[string]*secret
	// blanks has the secrets of credentials that are left empty, by name and origin, so that no two hosts share one.
	blanks map[[2]string]*secret
	// own has the variables that are the collection's own credentials: of its auth, of its headers, or of type secret.
	own map[string]bool
	// origin is that of the request that is being converted.
	origin string
	// distinctive has the values that are looked for in all other text, longest first.
	distinctive []string
	// taken has the environment variables of the secrets.
	taken map[string]bool
}

func newCredentials(declared pairs) *credentials {
	c := &credentials{
		variables: variables{}, byVariable: map[string]*secret{}, byValue: map[string]*secret{},
		blanks: map[[2]string]*secret{}, taken: map[string]bool{}, own: map[string]bool{},
	}
	for _, v := range declared {
		if !v.Disabled {
			c.variables[v.name()] = v
		}
	}
	for _, v := range declared {
		name, value := v.name(), string(v.Value)
		c.own[name] = c.own[name] || v.Type == "secret"
		if v.Type == "secret" || !reference.MatchString(value) && value != "" && !typeName.MatchString(value) && isCredential(name, value, inSetting) {
			c.markVariable(name)
			c.remember(value, cmp.Or(c.byVariable[name], c.newSecret(name))) // a disabled one's value too
		}
	}
	return c
}

func isCredential(name, value string, where certainty) bool {
	switch {
	case where == inAuth:
		return true
	case value == "true" || value == "false" || pagingName.MatchString(name):
		return false
	case strings.EqualFold(name, "key"):
		return where == inSetting && (mask.LooksLikeToken(name, value) || reference.MatchString(value))
	case where == inData:
		return loginName.MatchString(name)
	}
	return loginName.MatchString(name) || mask.NamesCredential(name) || mask.MayNameCredential(name) && mask.LooksLikeToken(name, value)
}

func (c *credentials) newSecret(wanted string) *secret {
	variable := vault + "#" + strconv.Itoa(len(c.byVariable))
	c.byVariable[variable] = &secret{reference: "{{" + variable + "}}", wanted: cmp.Or(importers.CleanName(wanted), "credential")}
	return c.byVariable[variable]
}

// nameOf gives a secret's name in the config. If another has the one that it wants, owner goes before it.
func (c *credentials) nameOf(s *secret, owner string) string {
	for n, name := 1, s.wanted; s.name == ""; n++ {
		if variable := importers.SecretVariable(name); !c.taken[variable] {
			s.name, c.taken[variable] = name, true
		}
		name = owner + "_" + s.wanted
		if n > 1 {
			name += "_" + strconv.Itoa(n)
		}
	}
	return s.name
}

// markVariable makes a variable a secret wherever it is used. It is named at once, ahead of values that have no variable.
func (c *credentials) markVariable(name string) {
	if c.byVariable[name] != nil || dynamicVariables[name] != "" {
		return
	}
	s := c.newSecret(strings.TrimPrefix(name, vault))
	c.byVariable[name] = s
	c.nameOf(s, "variable")
	c.remember(string(c.variables[name].Value), s)
	delete(c.variables, name)
}

// markOwn records that the collection signs in with the credentials among the variables of a text.
func (c *credentials) markOwn(text string) {
	for _, match := range reference.FindAllStringSubmatch(c.variables.expand(text, c.variables.isCompound), -1) {
		c.own[match[1]] = true
	}
}

// isOwn reports whether a body may send the secret of a variable. Any other credential there is the caller's to give.
func (c *credentials) isOwn(name string) bool {
	return !writtenCredential.MatchString("{{"+name+"}}") && (c.own[name] || strings.HasPrefix(name, vault))
}

// hideInBody is hide for a field of a body. One with credentials and no variables gives "", to be a param as a whole.
func (c *credentials) hideInBody(name, value string) string {
	value = c.hide(name, value, inData)
	if rest := writtenCredential.ReplaceAllString(value, ""); rest != value && !reference.MatchString(rest) {
		return ""
	}
	return value
}

// secretOf gives the secret that a variable stands for, or nil.
func (c *credentials) secretOf(name string) *secret {
	if value := string(c.variables[name].Value); strings.HasPrefix(name, vault) || value == "" && isCredential(name, "", inData) || c.hideInText(value) != value {
		c.markVariable(name)
	}
	return c.byVariable[name]
}

// remember records the secret of a value, so that its copies in other text are hidden too.
func (c *credentials) remember(value string, s *secret) {
	if value == "" || c.byValue[value] != nil {
		return
	}
	// Short values, and words such as "password" or "your_api_key", would match ordinary text.
	if len(value) < mask.ShortestGuess || strings.ContainsAny(value, "{}<>") || !hasDigit(value) && mask.NamesCredential(value) {
		c.byValue[value] = s
		return
	}
	// A query spells it differently: with escapes, or with "+" for a space.
	for _, spelling := range []string{value, url.QueryEscape(value), strings.ReplaceAll(value, " ", "+"), strings.ReplaceAll(value, "+", " ")} {
		if c.byValue[spelling] == nil {
			c.byValue[spelling] = s
			i, _ := slices.BinarySearchFunc(c.distinctive, spelling, func(a, b string) int { return len(b) - len(a) })
			c.distinctive = slices.Insert(c.distinctive, i, spelling)
		}
	}
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// secretFor gives the variable that stands for a credential.
func (c *credentials) secretFor(name, value string) string {
	if value == "" || typeName.MatchString(value) {
		key := [2]string{strings.ToLower(name), c.origin}
		if c.blanks[key] == nil {
			c.blanks[key] = c.newSecret(name)
		}
		return c.blanks[key].reference
	}
	if c.byValue[value] == nil {
		c.remember(value, c.newSecret(name))
	}
	return c.byValue[value].reference
}

// hide gives the value of a named field with variables in place of its credentials. It gives "" for a value that
// may be a credential but is the caller's to give.
func (c *credentials) hide(name, value string, where certainty) string {
	if !isCredential(name, value, where) {
		if mask.NamesCredential(name) && len(value) >= mask.ShortestGuess && !reference.MatchString(value) {
			return ""
		}
		return c.hideInText(value)
	}
	if where == inAuth {
		c.markOwn(value)
	}
	value = c.variables.expand(value, c.variables.isCompound)
	scheme := authScheme.FindString(value)
	value = value[len(scheme):]
	references := reference.FindAllStringSubmatch(value, -1)
	if references == nil || slices.ContainsFunc(word.FindAllString(reference.ReplaceAllString(value, " "), -1), hasDigit) {
		return scheme + c.secretFor(name, value)
	}
	for _, match := range references {
		c.markVariable(match[1])
	}
	return scheme + c.hideInText(value)
}

// hideInText puts variables in place of the credentials inside a text: those known from elsewhere in the file, those
// that follow their name, and those with a well-known form.
func (c *credentials) hideInText(text string) string {
	text = importers.ReplacePasswords(text, func(password string) string {
		if reference.MatchString(password) {
			return password
		}
		return c.secretFor("password", password)
	})
	text = outsideReferences(text, func(part string) string {
		return assignment.ReplaceAllStringFunc(part, func(match string) string {
			m := assignment.FindStringSubmatch(match)
			// After a colon and a space, a word with no digit is more likely prose.
			if !isCredential(m[1], m[3], inSetting) || !hasDigit(m[3]) && (strings.TrimSpace(m[2]) == ":" || !loginName.MatchString(m[1])) {
				return match
			}
			return strings.TrimSuffix(match, m[3]) + c.secretFor(m[1], m[3])
		})
	})
	var found mask.Credentials
	plain := reference.ReplaceAllString(text, " ")
	found.NoteSetting("", plain)
	for _, match := range userOption.FindAllStringSubmatch(plain, -1) {
		found.Note("password", match[1])
	}
	for _, value := range found.Secrets {
		if hasDigit(value) || !strings.Contains(strings.ToLower(plain), "bearer "+strings.ToLower(value)) {
			c.secretFor("token", value)
		}
	}
	for _, value := range c.distinctive {
		if strings.Contains(text, value) {
			text = outsideReferences(text, func(part string) string { return strings.ReplaceAll(part, value, c.byValue[value].reference) })
		}
	}
	return text
}

var vaultReference = regexp.MustCompile(`\{\{` + vault + `[^{}]*\}\}`)

// redact gives text that is only read, such as a description, with stars in place of its credentials.
func (c *credentials) redact(text string) string {
	return vaultReference.ReplaceAllString(c.hideInText(text), mask.Stars)
}

// outsideReferences changes the parts of a text that lie between its variables.
func outsideReferences(text string, change func(string) string) string {
	return mapParts(text, change, func(name string) string { return "{{" + name + "}}" })
}

// mapParts joins what two functions make of the plain parts of a text, and of the names of its variables.
func mapParts(text string, plain, variable func(string) string) string {
	var out strings.Builder
	end := 0
	for _, at := range reference.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(plain(text[end:at[0]]))
		out.WriteString(variable(text[at[2]:at[3]]))
		end = at[1]
	}
	return out.String() + plain(text[end:])
}
