package openapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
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

func TestAPIKeysArriveIntact(t *testing.T) {
	environ := []string{"API_Q=a&b+c#d %41;/=?", "API_C=one", "API_D=two"}
	path := write(t, "api.yaml", `openapi: 3.0.0
paths: {/a: {get: {operationId: read, parameters: [{name: k, in: query}]}}}
security: [{q: [], c: [], d: []}]
components:
  securitySchemes:
    q: {type: apiKey, in: query, name: k}
    c: {type: apiKey, in: cookie, name: c}
    d: {type: apiKey, in: cookie, name: d}
`)
	got := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got <- fmt.Sprint(r.URL.Query(), r.Cookies())
	}))
	defer server.Close()
	for form, convert := range importForms {
		text, _ := convert(path, server.URL+"?v=1", &node.Sources{})
		if result := serve(t, string(text), environ...)("read", `{}`); len(got) == 0 {
			t.Fatalf("the %s form sent nothing: %s", form, result)
		}
		if request, want := <-got, "map[k:[a&b+c#d %41;/=?] v:[1]] [c=one d=two]"; request != want {
			t.Errorf("the %s form sent %s, want %s", form, request, want)
		}
	}
}

func TestSchemesShareNoSecret(t *testing.T) {
	text, _ := openapi.Import(write(t, "api.yaml", `openapi: 3.0.0
paths: {/a: {get: {}}}
security: [{api-key: [], api_key: [], key: []}]
components:
  securitySchemes:
    api-key: {type: apiKey, in: header, name: A}
    api_key: {type: apiKey, in: header, name: B}
    key: {type: apiKey, in: query, name: c}
`), "https://a.example.com", &node.Sources{})
	contains(t, string(text), "A: ${{ secrets.api_key }}", "B: ${{ secrets.api_key_2 }}", "c: ${{ secrets.key_3 }}",
		"env: API_KEY\n", "env: API_KEY_2\n", "env: API_KEY_3\n")
}
