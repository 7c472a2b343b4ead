package openapi_test

import (
	"strings"
	"testing"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers/openapi"
)

const taggedDocument = `openapi: 3.0.0
servers: [{url: "https://shop.example.com/v1"}]
components: {securitySchemes: {main: {type: apiKey, in: query, name: k}}}
paths:
  /orders:
    get: {operationId: listOrders, tags: [orders], description: "Costs ${PRICE}", parameters: [{name: k, in: query}]}
    post: {operationId: addOrder, tags: [orders], requestBody: {content: {application/json: {schema: {type: array}}}}}
  /users: {delete: {operationId: clearUsers}}
`

var importForms = map[string]func(string, string, *node.Sources, ...string) ([]byte, node.Problems){"long": openapi.Import, "short": openapi.Reference}

func TestBothFormsOfImportChooseAlike(t *testing.T) {
	path := write(t, "api.yaml", taggedDocument)
	for form, convert := range importForms {
		for only, want := range map[string]string{"": "addOrder clearUsers listOrders", "tag:orders": "addOrder listOrders", "http:DELETE list*": "clearUsers listOrders"} {
			text, _ := convert(path, "", &node.Sources{}, strings.Fields(only)...)
			_, byName := tools(t, load(t, string(text)))
			for _, name := range []string{"addOrder", "clearUsers", "listOrders"} {
				if (byName[name] != nil) != strings.Contains(want, name) {
					t.Errorf("the %s form with %q should have %s:\n%s", form, only, want, text)
				}
			}
			contains(t, string(text), "max_result: 40KiB")
			if strings.Contains(string(text), "confirm: true") != strings.Contains(want, "clearUsers") {
				t.Errorf("the %s form with %q has the wrong rules:\n%s", form, only, text)
			}
		}
		text, problems := convert(path, "", &node.Sources{}, "list*", "tag:users")
		contains(t, string(text)+problems.Render(&node.Sources{}), `--only "tag:users" matches nothing`)
	}
}

func TestLargeImportPointsToReference(t *testing.T) {
	for operations, want := range map[int]bool{1: false, 41: true} {
		text, problems := openapi.Import(write(t, "api.yaml", large(operations)), "http://127.0.0.1", &node.Sources{})
		if strings.Contains(problems.Render(&node.Sources{}), "--reference") != want || strings.Contains(string(text), "search: true") != want {
			t.Errorf("with %d operations, search and the hint should be %t: %v", operations, want, problems)
		}
	}
}

func TestImportRefusesALoginInTheURL(t *testing.T) {
	path := write(t, "api.yaml", taggedDocument)
	for _, login := range []string{"ann:HIDDEN", "HIDDEN", "ann:a/HIDDEN", "ann:12/HIDDEN"} {
		text, problems := openapi.Import(path, "http://"+login+"@a.example.com", &node.Sources{})
		report := problems.Render(&node.Sources{})
		contains(t, report, "--url has a user or a password")
		if text != nil || strings.Contains(report, "HIDDEN") {
			t.Errorf("%s gave %s%s", login, text, report)
		}
	}
}

func TestImportPointsToPostman(t *testing.T) {
	for _, collection := range []string{`{"info": {}, "item": []}`, `{"collection": {"info": {}, "item": []}}`} {
		_, problems := openapi.Import(write(t, "c.json", collection), "", &node.Sources{})
		contains(t, problems.Render(&node.Sources{}), "is a Postman collection", "use mcpproxy import postman")
	}
}

func TestOnlyProposesANearName(t *testing.T) {
	for pattern, want := range map[string]string{"listOrder": "listOrders", "tag:order": "tag:orders", "orders": "tag:orders"} {
		_, problems := openapi.Import(write(t, "api.yaml", taggedDocument), "", &node.Sources{}, pattern)
		contains(t, problems.Render(&node.Sources{}), node.Suggestion(want))
	}
}
