package openapi_test

import (
	"fmt"
	"strings"
	"testing"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers/openapi"
)

func importScheme(t *testing.T, server, scheme string) (config, warnings string) {
	document := "openapi: 3.0.0\nservers: [{url: '" + server + "'}]\npaths: {/a: {get: {}}}\ncomponents: {securitySchemes: {main: " + scheme + "}}\n"
	text, problems := openapi.Import(write(t, "api.yaml", document), "", &node.Sources{})
	return string(text), fmt.Sprint(problems)
}

func TestRelativeTokenURL(t *testing.T) {
	for _, c := range [][3]string{
		{"https://api.example.com/v1", "/oauth/token", "https://api.example.com/oauth/token"},
		{"https://api.example.com/v1", "token", "https://api.example.com/token"},
		{"https://api.example.com/v1/", "token", "https://api.example.com/v1/token"},
		{"https://api.example.com/", "http-token", "https://api.example.com/http-token"},
		{"https://api.example.com", "//id.example.com/t", "https://id.example.com/t"},
	} {
		config, _ := importScheme(t, c[0], "{type: oauth2, flows: {clientCredentials: {tokenUrl: '"+c[1]+"'}}}")
		contains(t, config, "token_url: "+c[2]+"\n")
	}
}

func TestSchemesThatCannotBeImportedAreNamed(t *testing.T) {
	for scheme, want := range map[string]string{
		"{type: http, scheme: Digest}": "digest", "{type: http, scheme: negotiate}": "negotiate", "{type: mutualTLS}": "mutualTLS",
	} {
		config, warnings := importScheme(t, "https://api.example.com", scheme)
		contains(t, warnings, `the security scheme "main" uses `+want)
		if strings.Contains(config, "bearer") {
			t.Errorf("%s became\n%s", scheme, config)
		}
	}
}
