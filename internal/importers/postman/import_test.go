package postman_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mcpproxy/config/node"
	"mcpproxy/internal/app"
	"mcpproxy/internal/importers/postman"
)

const shop = "testdata/shop.json"

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// ownExpression matches the expressions that the importer writes.
var ownExpression = regexp.MustCompile(`\$\{\{ (?:"\$\{"|secrets\.\w+|(?:\w+\()?(?:params(?:\.\w+|\["[\w-]+"\])|uuid\(\)|fake\("\w+"\)(?: % 1001)?|` +
	`now\(\)\.(?:Unix\(\)|UTC\(\)\.Format\("[^"]+"\)))(?:, \(\{base64: #\}\))?\)?) \}\}`)

// imported gives a config and what was said of it. It fails the test unless a config that is given loads, and
// evaluates none of the collection's text.
func imported(t *testing.T, path, address string, only ...string) (config, report string) {
	t.Helper()
	text, problems := postman.Import(path, address, only...)
	config, report = string(text), problems.Render(&node.Sources{})
	if (text == nil) != problems.HasErrors() {
		t.Fatalf("got %q with the problems %s", text, report)
	} else if text == nil {
		return "", report
	}
	loaded := app.Load(app.Source{Files: []string{write(t, "mcpproxy.yaml", config)}})
	if loaded.Plan == nil {
		t.Fatalf("%s\n%s", config, loaded.Report())
	}
	root, _ := node.Parse("mcpproxy.yaml", text)
	for _, tool := range root.Get("tools").Fields {
		tool.Value.Get("params").Fields = nil // a schema is never evaluated
	}
	root.Walk(func(n *node.Node) {
		if strings.Contains(ownExpression.ReplaceAllString(n.Text, " "), "${{") {
			t.Fatalf("%q has an expression of the collection's", n.Text)
		}
	})
	return config, report
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q in:\n%s", part, text)
		}
	}
}

// collection writes one with these variables and requests.
func collection(t *testing.T, variables string, requests ...string) string {
	items := make([]string, len(requests))
	for i, request := range requests {
		items[i] = fmt.Sprintf(`{"name": "r%d", "request": %s}`, i, request)
	}
	return write(t, "c.json", `{"info": {}, "variable": [`+variables+`], "item": [`+strings.Join(items, ",")+`]}`)
}

func TestShop(t *testing.T) {
	config, report := imported(t, shop, "")
	lacks(t, config+report, "HIDDEN", "search: true", "pm.variables")
	contains(t, config, "url: https://shop.example.com/api\n", "max_result: 40KiB", "- match: {http: DELETE}\n  confirm: true",
		"status: {type: string, description: open or closed, default: open}", "limit: {type: integer, optional: true}",
		`id: {type: string, description: The order's number, examples: ["7"]}`, "path: /v1/orders/${{ params.id }}.json",
		"gift: {type: boolean, examples: [false], optional: true}", "Idempotency-Key: ${{ uuid() }}", "placed: ${{ now().Unix() }}",
		"mock:\n      respond:\n        orders:\n        - id: 7", "admin_status:", "keys_status:", "<password>${{ params.password }}</password>")
	contains(t, report, "scripts are never run, and are left out: create_order", "disabled headers are left out: X-Debug",
		"bodies that Postman would not send are left out: get_order, disabled_body", "API_TOKEN: auth.bearer of upstream api\n")
}

func TestOnly(t *testing.T) {
	config, report := imported(t, shop, "", "tag:Keys", "list_*", "Send XML")
	contains(t, config, "keys_status:", "list_orders:", "send_xml:")
	lacks(t, config+report, "admin_status", "confirm", "create_order", "API_USERNAME")
	_, report = imported(t, shop, "", "http:GET", "tag:Order")
	contains(t, report, `--only "tag:Order" matches nothing`)
}

func TestUntidyRequest(t *testing.T) {
	config, _ := imported(t, write(t, "c.json", "\uFEFF"+`{"collection": {"info": {}, "item": [{"name": "Créer l’objet",
		"request": {"method": " put ", "url": "a.example.com/x"}, "response": [{"code": "404", "body": "no"}, {"code": 200.0, "body": "yes, made"}]}]}}`), "")
	contains(t, config, "creer_lobjet:", "method: PUT", "yes, made")
}

func TestSearchIsForMoreThan40Tools(t *testing.T) {
	for count, want := range map[int]bool{40: false, 41: true} {
		config, _ := imported(t, collection(t, "", strings.Fields(strings.Repeat(`"https://a.example.com/x" `, count))...), "")
		if got := strings.Contains(config, "search: true"); got != want {
			t.Errorf("with %d tools, search is %t", count, got)
		}
	}
}

func TestServers(t *testing.T) {
	const blank = `"auth": {"type": "bearer", "bearer": []}`
	path := collection(t, `{"key": "base", "value": "https://a.example.com/v2/"}`,
		`{"url": "{{base}}/x", `+blank+`}`, `{"url": "{{base}}/y", `+blank+`}`, `{"url": "b.example.com:81/z", `+blank+`}`, `"{{unset}}/z"`)
	config, report := imported(t, path, "")
	contains(t, config, "url: https://a.example.com/v2\n", "url: http://b.example.com:81\n", "url: http://localhost\n", "secrets.token", "secrets.r2_token")
	contains(t, report, `the collection has no value for "{{unset}}"`)
	config, report = imported(t, path, "http://127.0.0.1:8000")
	contains(t, config, "url: http://127.0.0.1:8000/v2\n", "url: http://b.example.com:81\n")
	contains(t, report, "upstream b_example_com_81 is on another host")
	config, _ = imported(t, path, "http://127.0.0.1:8000/own")
	contains(t, config, "url: http://127.0.0.1:8000/own\n")
	_, report = imported(t, path, "localhost:8000")
	contains(t, report, "--url is not an http or https URL")
}

func TestHostsShareNoEmptyCredential(t *testing.T) {
	config, _ := imported(t, collection(t, "", `{"url": "https://a.example.com/x", "auth": {"type": "bearer", "bearer": []}}`, `"https://b.example.com/:token"`), "")
	contains(t, config, "bearer: ${{ secrets.token }}", "path: /${{ secrets.r1_token }}")
}

func TestRepeatedNames(t *testing.T) {
	config, _ := imported(t, collection(t, "", `{"url": "https://a.example.com/:id/copy/:id", "header": "Cookie: a={{a}}\nCookie: b={{b}}\nX-Tag: c\nX-Tag: d"}`), "")
	contains(t, config, "path: /${{ params.id }}/copy/${{ params.id }}\n", "a=${{ secrets.a }}; b=${{ secrets.b }}", "c, d")
}

func TestVariablesAreNotEscapedTwice(t *testing.T) {
	config, _ := imported(t, collection(t, `{"key": "file", "value": "a%20b"}, {"key": "words", "value": "c%26d+e"}`, `"https://a.example.com/{{file}}?q={{words}}"`), "")
	contains(t, config, "file: {type: string, default: a b}", "words: {type: string, default: c&d e}")
}

func TestCredentialsAreNeverPrinted(t *testing.T) {
	const value = "HIDDEN4credential"
	raw := func(body string) string {
		quoted, _ := json.Marshal(body)
		return `{"method": "POST", "url": "https://a.example.com/x", "body": {"mode": "raw", "raw": ` + string(quoted) + `}}`
	}
	with := func(keys string) string { return `{"url": "https://a.example.com/x", ` + keys + `}` }
	for name, c := range map[string]struct{ variables, request, want string }{
		"user in the URL":    {"", `"https://ann:@@@a.example.com/x"`, "password: ${{ secrets.password }}"},
		"user in a variable": {`{"key": "u", "value": "https://ann:@@@a.example.com"}`, `"{{u}}/x"`, "url: https://a.example.com\n"},
		"query":              {"", `"https://a.example.com/x?hub_token=@@"`, "hub_token: ${{ secrets.hub_token }}"},
		"page token":         {"", `"https://a.example.com/x?page_token=@@"`, "page_token: {type: string, optional: true}"},
		"path":               {`{"key": "bot_token", "value": "@@"}`, `"https://a.example.com/bot{{bot_token}}/x"`, "/bot${{ secrets.bot_token }}/x"},
		"copy in a path":     {`{"key": "token", "value": "@@"}`, `"https://a.example.com/@@"`, "path: /${{ secrets.token }}"},
		"variable by type":   {`{"key": "v", "value": "@@", "type": "secret"}`, `"https://a.example.com/x?a={{v}}"`, "a: ${{ secrets.v }}"},
		"variable by use":    {`{"key": "a", "value": "{{b}}"}, {"key": "b", "value": "@@"}`, with(`"header": "X-Api-Key: {{a}}"`), "X-Api-Key: ${{ secrets.b }}"},
		"plus in a query":    {"", `{"url": "https://a.example.com/x?api_key=a+@@", "description": "Use a+@@"}`, "Use ***"},
		"copy in a query":    {`{"key": "token", "value": "a+@@"}`, `"https://a.example.com/x?a=a+@@"`, "a: ${{ secrets.token }}"},
		"escaped copy":       {`{"key": "token", "value": "@@/="}`, with(`"description": "Use ?a=@@%2F%3D"`), "Use ?a=***"},
		"cookie":             {"", with(`"header": "Cookie: a=@@"`), "Cookie: ${{ secrets.cookie }}"},
		"nested JSON":        {"", raw(`{"a": [{"client_secret": "@@"}]}`), "client_secret: ${{ params.a_client_secret }}"},
		"a call's own token": {"", raw(`{"card_token": "@@"}`), "card_token: string"},
		"broken JSON":        {"", raw(`{"password": "@@",`), "${{ params.password }}"},
		"description":        {"", with(`"description": "curl -u ann:@@ -H 'Authorization: Bearer x@@'"`), "ann:*** -H"},
		"unsupported auth":   {"", with(`"description": "Use @@", "auth": {"type": "awsv4", "awsv4": [{"key": "secretKey", "value": "@@"}]}`), "auth of type awsv4 is left out"},
		"auth of v2.0":       {"", with(`"auth": {"type": "bearer", "bearer": {"token": "@@"}}`), "bearer: ${{ secrets.token }}"},
		"client credentials": {"", with(`"auth": {"type": "oauth2", "oauth2": {"grant_type": "client_credentials", "clientSecret": "@@", "scope": "a b",
			"accessTokenUrl": "https://id.example.com/t"}}`), "token_url: https://id.example.com/t"},
	} {
		t.Run(name, func(t *testing.T) {
			config, report := imported(t, collection(t, strings.ReplaceAll(c.variables, "@@", value), strings.ReplaceAll(c.request, "@@", value)), "")
			contains(t, config+report, c.want)
			lacks(t, config+report, value)
		})
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"id": "1", "order": [], "requests": []}`:                         "is a Postman v1 collection",
		`{"name": "dev", "values": [{"key": "token", "value": "HIDDEN"}]}`: "is a Postman environment",
		`{"version": 1, "collections": []}`:                                "is a dump of several",
		`{"openapi": "3.1.0", "info": {}}`:                                 "use mcpproxy import openapi",
		`[1]`:                                                              "is not a Postman collection",
		`{"token": "HIDDEN",}`:                                             "c.json:1:19: invalid JSON",
		``:                                                                 "the file is empty",
		`{"info": {}, "item": [{"name": "empty folder", "item": []}]}`: "has no request with a URL",
		`{"info": {}, "item": [{"request": {"method": ["HIDDEN"]}}]}`:  "method can't be a JSON array",
	} {
		config, report := imported(t, write(t, "c.json", text), "")
		contains(t, report, want)
		lacks(t, config+report, "HIDDEN", "tools:")
	}
}

func TestVariablesThatMultiplyAreBounded(t *testing.T) {
	variables := `{"key": "v20", "value": "x"}`
	for i := range 20 {
		variables += fmt.Sprintf(`, {"key": "v%d", "value": %q}`, i, strings.Repeat(fmt.Sprintf("{{v%d}}", i+1), 10))
	}
	text, _ := postman.Import(collection(t, variables, `"https://a.example.com/x?a={{v0}}"`), "")
	if len(text) == 0 || len(text) > 4<<20 {
		t.Errorf("the config has %d bytes", len(text))
	}
}

// FuzzImport puts any text in place of one of the sample's strings, or of the whole file. That must give an error, or
// a config that loads and evaluates none of it.
func FuzzImport(f *testing.F) {
	sample, err := os.ReadFile(shop)
	if err != nil {
		f.Fatal(err)
	}
	// Each request is imported alone, which keeps a run short.
	root, _ := node.Parse(shop, sample)
	var samples []string
	var places [][3]int // a sample, and the start and end of a string in it
	for _, folder := range root.Get("item").Items {
		for _, item := range folder.Get("item").Items {
			one := fmt.Sprintf(`{"info":{},"auth":%s,"variable":%s,"item":[%s]}`, root.Get("auth").JSON(), root.Get("variable").JSON(), item.JSON())
			for _, at := range regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`).FindAllStringIndex(one, -1) {
				if one[at[1]-1] != ':' && (len(samples) == 0 || at[0] > strings.Index(one, `"item":`)) {
					places = append(places, [3]int{len(samples), at[0], at[1]})
				}
			}
			samples = append(samples, one)
		}
	}
	for i := range places {
		f.Add(uint16(i), "${{ 1 }} ${X} ${{{shop}} $${{ {a:1} }}")
		f.Add(uint16(i), []string{"", "..", "a\nb", "%zz?#{", `{"${{ 1 }}":"${{ 1 }}","a":{"b":{{$guid}}}}`}[i%5])
	}
	f.Add(uint16(len(places)), string(sample))
	f.Fuzz(func(t *testing.T, place uint16, text string) {
		if i := int(place) % (len(places) + 1); i < len(places) {
			quoted, _ := json.Marshal(text)
			one := samples[places[i][0]]
			text = one[:places[i][1]] + string(quoted) + one[places[i][2]:]
		}
		imported(t, write(t, "c.json", text), "")
	})
}
