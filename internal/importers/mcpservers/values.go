package mcpservers

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

const (
	placeholder = "fill-me-in"
	// sensitive matches the end of a name whose value is a credential.
	sensitive = `(?:keys?|token|secrets?|pass(?:word|wd|phrase)?|pwd|auth|authorization|bearer|credentials?|cookie|signature|session|(?:\b|_)(?:pat|sig|pw|dsn))`
)

var (
	sensitiveName = regexp.MustCompile(`(?i)` + sensitive + `(?:[-_.]?(?:id|value|base64|\d+))?$|secret|password`)
	// embedded finds a credential inside longer text: in a URL, after its name, or by its issuer's mark.
	embedded = regexp.MustCompile(`://[^/\s]+@|(?i:` + sensitive + `["']?\s*[=:]\s*\S|(?:bearer|--[\w-]*` + sensitive + `)\s+\S)|` +
		`\b(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ|hf_)[\w-]{8}|PRIVATE KEY|(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})`)
	urlUser  = regexp.MustCompile(`://[^/\s]+@`)
	longWord = regexp.MustCompile(`[A-Za-z0-9+]{20,}`)
	// assignment is an argument such as --token=VALUE, TOKEN=VALUE or "Authorization: VALUE".
	assignment = regexp.MustCompile(`(?s)^([\w.-]+)(=|: )(.*)$`)
	// reference is a client's variable: ${NAME}, ${NAME:-default}, ${env:NAME} or ${input:name}.
	reference = regexp.MustCompile(`\$\{(?:input:([\w.-]+)|(?:env:)?([A-Za-z_]\w*)(:-[^{}]*)?)\}`)
	// bareReference is $NAME. A name in lower case is more likely a part of a password.
	bareReference = regexp.MustCompile(`\$([A-Z_][A-Z0-9_]*)\b`)
	scheme        = regexp.MustCompile(`^(?i:bearer|basic|token) `)
	urlParts      = regexp.MustCompile(`(?s)^(\w+://)(?:([^/]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?`)
)

func scalar(raw protocol.Raw) string {
	if text, ok := protocol.Unquote(raw); ok {
		return text
	}
	return string(raw)
}

func holdsCredential(text string) bool {
	return embedded.MatchString(text) ||
		slices.ContainsFunc(longWord.FindAllString(text, -1), func(word string) bool { return strings.ContainsAny(word, "0123456789") })
}

// value gives a setting's text for the config: a secret if it looks like a credential, by its name or by itself.
func (im *importer) value(name, text string) string {
	kind := scheme.FindString(text)
	rest := text[len(kind):]
	own := reference.ReplaceAllString(rest, "$3") // what is written there, and not only referred to
	// A secret is masked in results, where an id has to show.
	if own != "" && (kind != "" || !mask.NamesIdentifier(name) && (sensitiveName.MatchString(name) || holdsCredential(own)) || urlUser.MatchString(importers.ReplacePasswords(own, importers.EscapeDelimiters))) {
		return kind + im.ownSecret(name, kind)
	}
	return kind + im.expand(rest)
}

// expand gives text with the client's variables as expressions.
func (im *importer) expand(text string) string {
	var out strings.Builder
	references := reference.FindAllStringSubmatch(text, -1)
	for i, between := range reference.Split(text, -1) {
		out.WriteString(importers.Literal(between))
		if i < len(references) {
			out.WriteString(im.variable(references[i]))
		}
	}
	return out.String()
}

func (im *importer) variable(match []string) string {
	input, name := match[1], match[2]
	fallback, hasFallback := strings.CutPrefix(match[3], ":-")
	switch {
	case input != "":
		return im.secret(identifier(input), strings.ToUpper(identifier(input)), "the input "+input)
	case name == "workspaceFolder":
		im.warn("save the config there, or write the path", "upstream %q: ${workspaceFolder} is now the config's folder", im.name)
		return "."
	case name == "pathSeparator":
		return "/"
	case name == "userHome":
		return `${{ env.HOME ?? "." }}`
	case sensitiveName.MatchString(name) || !hasFallback && name != "HOME" && name != "PATH":
		return im.secret(identifier(name), name, "what the client had in it")
	}
	return "${{ env." + name + " ?? " + strconv.Quote(fallback) + " }}"
}

func identifier(name string) string {
	if name = strings.ToLower(cleanName(name)); name == "" || name[0] <= '9' {
		return "key_" + name
	}
	return name
}

// ownSecret declares a secret in place of a value of this server's. Kind, such as "Bearer ", stays in the config.
func (im *importer) ownSecret(setting, kind string) string {
	name := identifier(setting)
	if owner := identifier(im.name) + "_"; !strings.HasPrefix(name, owner) {
		name = owner + name
	}
	name = unique(im.secrets, name)
	what := "the value of " + setting
	if kind != "" {
		what += ", without " + strconv.Quote(kind)
	}
	return im.secret(name, strings.ToUpper(name), what)
}

// secret declares a secret that a variable is to supply, and gives the expression that reads it.
func (im *importer) secret(name, variable, what string) string {
	if known := im.secrets.Object(name); known.Text("env") != variable {
		name = unique(im.secrets, name)
		im.secrets = im.secrets.With(name, protocol.Object{}.WithText("env", variable).WithText("placeholder", placeholder).Raw())
		im.warn("", "upstream %q: set the variable %s to %s", im.name, variable, what)
	}
	return "${{ secrets." + name + " }}"
}

// withBraces spells each $NAME in a server's variables as ${NAME}, since some clients expand both there.
func withBraces(env protocol.Object) (out protocol.Object) {
	for _, m := range env {
		if text, ok := protocol.Unquote(m.Value); ok {
			m.Value = protocol.Quote(bareReference.ReplaceAllString(text, "$${$1}"))
		}
		out = append(out, m)
	}
	return out
}

// values converts variables or headers, and gives nil if there are none.
func (im *importer) values(settings protocol.Object) protocol.Raw {
	var out protocol.Object
	for _, m := range settings {
		if m.Value.Kind() != 'n' {
			out = out.With(m.Name, protocol.Quote(im.value(m.Name, scalar(m.Value))))
		}
	}
	if out == nil {
		return nil
	}
	return out.Raw()
}

// arguments takes the name of each from the flag before it, or from its own start.
func (im *importer) arguments(args []string) protocol.Raw {
	if len(args) == 0 {
		return nil
	}
	out, flag := make([]protocol.Raw, len(args)), ""
	for i, text := range args {
		head, name, value := "", "argument "+strconv.Itoa(i+1), text
		switch match := assignment.FindStringSubmatch(text); {
		case sensitiveName.MatchString(flag) && !strings.HasPrefix(text, "--"):
			name = flag
		case match != nil && !holdsCredential(match[1]):
			head, name, value = match[1]+match[2], match[1], match[3]
		}
		out[i], flag = protocol.Quote(head+im.value(name, value)), ""
		if strings.HasPrefix(text, "-") && value == text && !holdsCredential(text) {
			flag = text
		}
	}
	return protocol.List(out)
}

// link converts a server's URL part by part, so that its host stays readable. Auth is nil unless it names a user.
func (im *importer) link(text string) (link string, auth protocol.Raw) {
	parts := urlParts.FindStringSubmatch(importers.EscapePassword(text))
	if parts == nil || reference.MatchString(parts[3]) {
		// A placeholder must be a URL too.
		name := unique(im.secrets, identifier(im.name)+"_url")
		link = im.secret(name, strings.ToUpper(name), "the whole url")
		im.secrets = im.secrets.With(name, im.secrets.Object(name).WithText("placeholder", "https://"+placeholder+".invalid").Raw())
		return link, nil
	}
	if parts[2] != "" {
		basic := protocol.Object{}.WithText("username", im.ownSecret("username", "")).WithText("password", im.ownSecret("password", ""))
		auth = protocol.Object{}.With("basic", basic.Raw()).Raw()
	}
	segments := strings.Split(parts[4], "/")
	for i, segment := range segments {
		segments[i] = im.value("path segment "+strconv.Itoa(i), segment)
	}
	link = parts[1] + importers.Literal(parts[3]) + strings.Join(segments, "/")
	if parts[5] == "" {
		return link, auth
	}
	pairs := strings.Split(parts[5], "&")
	for i, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && !holdsCredential(name) {
			pairs[i] = importers.Literal(name) + "=" + im.value(cmp.Or(name, "query"), value)
		} else {
			pairs[i] = im.value("query", pair)
		}
	}
	return link + "?" + strings.Join(pairs, "&"), auth
}
