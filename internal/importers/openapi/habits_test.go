package openapi_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNamesAreValidUniqueAndStable(t *testing.T) {
	long := strings.Repeat("listAll", 12)
	operations := []string{
		"  /a: {get: {operationId: " + long + "A}}\n", "  /b: {get: {operationId: " + long + "B}}\n",
		"  /c/{id}: {get: {}, put: {}}\n", "  /c.id: {get: {}}\n", "  /d: {get: {operationId: größe}, put: {operationId: größe}}\n",
	}
	names := func(operations []string) []string {
		path := write(t, "api.yaml", "openapi: 3.0.0\npaths:\n"+strings.Join(operations, ""))
		names, _ := tools(t, load(t, upstream(path, "http://127.0.0.1")+"    expose: all\n"))
		return names
	}
	first, valid := names(operations), regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	if len(slices.Compact(slices.Sorted(slices.Values(first)))) != 7 || slices.ContainsFunc(first, func(name string) bool { return !valid.MatchString(name) }) {
		t.Errorf("got %q", first)
	}
	if later := names(append([]string{"  /new: {get: {}}\n"}, operations...)); !slices.Equal(later[1:], first) {
		t.Errorf("another operation turned %q into %q", first, later)
	}
}

func TestBodiesThatAreNoPlainFieldList(t *testing.T) {
	text := upstream(write(t, "api.yaml", `openapi: 3.0.0
paths:
  /items/{id}:
    put:
      operationId: clash
      parameters: [{name: id, in: path, schema: {type: string}}]
      requestBody: {content: {application/json: {schema: {properties: {id: {type: integer}, note: {type: string, nullable: true}}}}}}
  /items:
    post:
      operationId: list
      requestBody: {content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Tree"}}}}}
    put:
      operationId: either
      requestBody: {content: {application/json: {schema: {oneOf: [{type: string}, {type: integer}]}}}}
components: {schemas: {Tree: {properties: {up: {$ref: "#/components/schemas/Tree"}}}}}
`), echo(t)) + "    expose: all\n"
	call := serve(t, text)
	contains(t, call("clash", `{"id":"a","body_id":2,"note":null}`), "<PUT /items/a application/json {'id':2,'note':null}>")
	contains(t, call("list", `{"body":[{"up":{}}]}`), "<POST /items application/json [{'up':{}}]>")
	contains(t, call("either", `{"body":7}`), "<PUT /items application/json 7>")

	_, tool := tools(t, load(t, text))
	for _, name := range []string{"list", "either"} {
		published := string(tool[name].Params.Published())
		if !strings.HasPrefix(published, `{"type":"object","properties":{"body":`) || strings.Contains(published, "$schema") {
			t.Errorf("%s publishes %s", name, published)
		}
	}
}
