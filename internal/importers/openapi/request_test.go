package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mcpproxy/config/node"
	"mcpproxy/internal/app"
	"mcpproxy/internal/importers/openapi"
	"mcpproxy/internal/protocol"
)

// echo answers with the request that it got, on one line.
func echo(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/plain")
		line := fmt.Sprintln(r.Method, r.RequestURI, r.Header.Get("X-Key"), r.Header.Get("X-Code"), r.Header.Get("Cookie"), r.Header.Get("Content-Type"), string(body))
		_, _ = io.WriteString(w, "<"+strings.Join(strings.Fields(strings.ReplaceAll(line, `"`, "'")), " ")+">")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// serve gives a function that calls a tool and returns its result as JSON.
func serve(t *testing.T, text string, environ ...string) func(tool, params string) string {
	t.Helper()
	source := app.Source{Files: []string{write(t, "mcpproxy.yaml", text)}, Environ: environ}
	proxy, err := app.Start(t.Context(), app.Options{Source: source, Local: true, Quiet: true, Log: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	return func(tool, params string) string {
		table := proxy.Table()
		defer table.Release()
		arguments, err := protocol.ParseObject([]byte(params))
		if err != nil {
			t.Fatal(err)
		}
		result, refusal := table.Serve(t.Context(), table.Request(protocol.Tool, tool, arguments))
		if refusal != nil {
			t.Fatal(refusal)
		}
		return string(result.Fields.Raw())
	}
}

func TestExposeAndImportSendTheSameRequests(t *testing.T) {
	url := echo(t)
	for document, calls := range map[string][][3]string{
		untidy: {
			{"getItem", `{"id":"a?b"}`, "<GET /v1/items/a%3Fb key>"},
			{"getItem", `{"id":"1","filter_id":["a,b",2],"X-Code":"y","seen":"z","more":{"q":1}}`, "<GET /v1/items/1?filter%5Bid%5D=a%2Cb,2&q=1 key y seen=z>"},
			{"getItem", `{"id":"1","X-Code":"x"}`, "X-Code: must match"},
			{"getItem", `{"id":"1","X-Key":"mine"}`, "Invalid params"},
			{"getItem", `{"id":"1","more":{"limit":0}}`, "the name of another parameter"},
			{"add_pet", `{"body":{"lives":9}}`, "<POST /v1/pets key application/vnd.pet+json {'lives':9}>"},
			{"store", `{"undeclared":"f","body":"aGk="}`, "<PUT /v1/files/f key image/png hi>"},
			{"upload", `{"undeclared":"f","pages":["aGk="]}`, "name='pages'; filename='pages' Content-Type: text/plain hi"},
			{"upload", `{"undeclared":"f","where":{"x":1}}`, "name='where[x]' 1"},
		},
		"testdata/forms.json": {
			{"note", `{"ids":[1,2],"tags":["a","b"],"to":["c","d"],"type":null}`, "/v1/notes?ids=1,2 "},
			{"note", `{"tags":["a","b"],"to":["c","d"],"type":"t"}`, "urlencoded tags=a%7Cb&to=c&to=d&type=t>"},
		},
	} {
		text, problems := openapi.Import(document, url, &node.Sources{})
		if problems.HasErrors() {
			t.Fatal(problems)
		}
		imported := serve(t, strings.Replace(string(text), "${{ secrets.key }}", "key", 1))
		exposed := serve(t, upstream(document, url)+"    expose: all\n    headers: {X-Key: key}\n")
		for _, c := range calls {
			contains(t, exposed(c[0], c[1]), c[2])
			contains(t, imported(c[0], c[1]), c[2])
		}
	}
}

func TestImportLeavesASecretToFillIn(t *testing.T) {
	text, _ := openapi.Import(untidy, "", &node.Sources{})
	contains(t, string(text), "url: https://shop.example.com/v1\n", "X-Key: ${{ secrets.key }}", "#/schemas/Folder")
	loaded := load(t, string(text))
	tools(t, loaded)
	contains(t, loaded.Report(), "warning: secrets.key has only its placeholder, since the variable API_KEY is not set")
}

func TestOperationStep(t *testing.T) {
	call := serve(t, upstream(untidy, echo(t)+"/own")+`
tools:
  pinned:
    http: {upstream: api, operation: getItem, fixed: {limit: 5}}
  open:
    params: {type: object}
    http: {upstream: api, operation: getItem, fixed: {limit: 5, seen: "${{ params.absent }}"}}
  mapped:
    params: {n: string}
    http:
      upstream: api
      operation: GET /items/{id}
      params: {id: "item-${{ params.n }}", limit: 1}
      query: {limit: 2, n: "${{ params.n }}"}
      headers: {X-Code: "${{ params.n }}"}
`)
	for _, c := range [][3]string{
		{"pinned", `{"id":"1"}`, "<GET /own/items/1?limit=5>"},
		{"pinned", `{"id":"1","limit":6}`, "Invalid params"},
		{"open", `{"id":"1","limit":6,"seen":"x","other":1}`, "<GET /own/items/1?limit=5>"},
		{"open", `{}`, "Invalid params for open: id"},
		{"mapped", `{"n":"7"}`, "<GET /own/items/item-7?limit=2&n=7 7>"},
	} {
		contains(t, call(c[0], c[1]), c[2])
	}
}

func TestImportedSecuritySchemes(t *testing.T) {
	for scheme, want := range map[string]string{
		"{type: http, scheme: bearer}":          "bearer: ${{ secrets.token }}",
		"{type: http, scheme: Basic}":           "password: ${{ secrets.password }}",
		"{type: apiKey, in: query, name: k}":    "query:\n        k: ${{ secrets.main }}",
		"{type: apiKey, in: cookie, name: sid}": "Cookie: sid=${{ secrets.main }}",
		"{type: oauth2, flows: {clientCredentials: {tokenUrl: 'https://id.example.com/t'}}}": "token_url: https://id.example.com/t",
	} {
		document := "openapi: 3.0.0\npaths: {/a: {get: {}}}\ncomponents: {securitySchemes: {main: " + scheme + "}}\n"
		text, _ := openapi.Import(write(t, "api.yaml", document), "", &node.Sources{})
		contains(t, string(text), want)
	}
}
