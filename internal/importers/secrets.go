package importers

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

var (
	wordStart       = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z]{2})([A-Z][a-z])`)
	secretReference = regexp.MustCompile(`\$\{\{ secrets\.(\w+) \}\}`)
)

// Secret declares a secret that the operator is to supply, and gives the expression, without its marker, that reads it.
func (c *Config) Secret(name string) string {
	name = SecretName(name)
	c.secrets = c.secrets.With(name, protocol.Object{}.WithText("env", SecretVariable(name)).WithText("placeholder", "fill-me-in").Raw())
	return "secrets." + name
}

// NewSecret is Secret for a credential that is not declared yet. If its variable is taken, its name ends in a number.
func (c *Config) NewSecret(wanted string) string {
	name := wanted
	isTaken := func(s protocol.Member) bool { return SecretVariable(s.Name) == SecretVariable(name) }
	for n := 2; slices.ContainsFunc(c.secrets, isTaken); n++ {
		name = wanted + "_" + strconv.Itoa(n)
	}
	return c.Secret(name)
}

// SecretName gives the name under which Secret declares a secret.
func SecretName(wanted string) string {
	name := wordStart.ReplaceAllString(CleanName(wanted), "${1}${3}_${2}${4}")
	name = strings.ToLower(strings.ReplaceAll(name, "-", "_"))
	if name == "" || name[0] <= '9' || name == "not" {
		return "key_" + name
	}
	return name
}

// SecretVariable gives the environment variable from which a secret is read.
func SecretVariable(name string) string {
	return "API_" + strings.TrimPrefix(strings.ToUpper(SecretName(name)), "API_")
}

// secretUse is one field that holds a secret, and the upstreams or tools that have it.
type secretUse struct {
	field  string
	owners []string
}

// SecretUses gives a line for each secret, with its variable and what sends it, such as
// "API_TOKEN: auth.bearer of upstream api; json.token of tool renew".
func (c *Config) SecretUses() (lines []string) {
	uses := map[string][]*secretUse{}
	record := func(kind, owner string, declaration protocol.Raw) {
		root, _ := node.Parse("config.json", declaration) // Write reports what does not parse
		findSecrets(root, "", func(secret, field string) {
			field += " of " + kind
			i := slices.IndexFunc(uses[secret], func(u *secretUse) bool { return u.field == field })
			if i < 0 {
				i, uses[secret] = len(uses[secret]), append(uses[secret], &secretUse{field: field})
			}
			uses[secret][i].owners = append(uses[secret][i].owners, owner)
		})
	}
	for _, upstream := range c.Upstreams {
		record("upstream", upstream.Name, upstream.Value)
	}
	for _, tool := range c.Tools {
		record("tool", tool.Name, c.Tools.Object(tool.Name).Get("http"))
	}
	for _, secret := range c.secrets {
		var places []string
		for _, use := range uses[secret.Name] {
			places = append(places, use.field+" "+strings.Join(slices.Compact(use.owners), ", "))
		}
		lines = append(lines, SecretVariable(secret.Name)+": "+strings.Join(places, "; "))
	}
	return lines
}

// findSecrets calls found for each secret that a value reads, with the keys that lead to it.
func findSecrets(value *node.Node, field string, found func(secret, field string)) {
	if value == nil {
		return
	}
	for _, match := range secretReference.FindAllStringSubmatch(value.Text, -1) {
		found(match[1], field)
	}
	for _, item := range value.Items {
		findSecrets(item, field, found)
	}
	for _, f := range value.Fields {
		findSecrets(f.Value, strings.TrimPrefix(field+"."+f.Key, "."), found)
	}
}
