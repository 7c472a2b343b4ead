package openapi_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcpproxy/config/node"
	"mcpproxy/internal/app"
	"mcpproxy/internal/importers/openapi"
	"mcpproxy/routes"
)

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// upstream gives a config that ends inside its one upstream.
func upstream(document, url string) string {
	path, _ := filepath.Abs(document)
	return fmt.Sprintf("upstreams:\n  api:\n    type: http\n    url: %s\n    openapi: %q\n", url, path)
}

func load(t testing.TB, text string) *app.Loaded {
	return app.Load(app.Source{Files: []string{write(t, "mcpproxy.yaml", text)}})
}

func tools(t testing.TB, loaded *app.Loaded) (names []string, byName map[string]*routes.Route) {
	t.Helper()
	if err := loaded.Err(); err != nil {
		t.Fatal(err)
	}
	byName = map[string]*routes.Route{}
	for _, route := range loaded.Plan.Routes {
		names, byName[route.Name] = append(names, route.Name), route
	}
	return names, byName
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %s in\n%s", want, text)
		}
	}
}

const untidy = "testdata/untidy.yaml"

func TestUntidyDocument(t *testing.T) {
	loaded := load(t, upstream(untidy, "http://127.0.0.1")+"    expose: all\n")
	names, tool := tools(t, loaded)
	if len(names) != 5 || !strings.HasPrefix(names[1], "getItem_") || names[2] != "add_pet" {
		t.Fatalf("tools: %v", names)
	}
	contains(t, loaded.Report(), `"delete_items_id": $ref "#/components/parameters/gone" leads nowhere; the operation is left out`, `the pattern "(" can't be read`)
	contains(t, tool["getItem"].Decl.Description, "Reads ${{ env.HOME }} literally")
	contains(t, string(tool["getItem"].Params.Published()), `"filter_id":{"type":"array","items":{},"description":"(sent as filter[id])"}`, `"description":"(default: 10)","exclusiveMinimum":0}`)
	contains(t, string(tool[names[1]].Params.Published()), `"body_id":{"type":"integer"}`, `"required":["id","name"]`,
		`{"type":["string","null"],"enum":["1","big",null]}`, `"$defs":{"Folder":{"type":"object","properties":{"parent":{"$ref":"#/$defs/Folder"}}}}`)
	if loaded.Sources.Digest(filepath.Join(filepath.Dir(tool["getItem"].Operation.Pos.File), "parts.yaml")) == "" {
		t.Error("the file that a $ref names is not watched")
	}
	response := tool["getItem"].Operation.Response()
	contains(t, fmt.Sprintf("%d %s %s %s", response.Status, response.MediaType, response.Examples[0].JSON(), response.Schema.JSON()),
		`200 application/json {"name":"pen"}`, `"required":["created","name"]`, `"$defs"`)
}

func TestExposeChoosesAndRoutesHide(t *testing.T) {
	for more, want := range map[string][]string{
		"    expose: {tools: ['tag:read', 'up*'], prefix: a_}\n":                                           {"a_getItem", "a_upload"},
		"    expose: {tools: ['*'], exclude: [getItem, add pet]}\n":                                        {"upload", "store"},
		"    expose: {tools: [store, upload]}\ntools: {store: {respond: stub}}\n":                          {"store", "upload"},
		"    expose: {tools: [store, upload]}\ntools: {save: {http: {upstream: api, operation: store}}}\n": {"save", "upload"},
	} {
		if names, _ := tools(t, load(t, upstream(untidy, "http://127.0.0.1")+more)); !slices.Equal(names, want) {
			t.Errorf("%s: got %v, want %v", more, names, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for step, want := range map[string]string{
		"operation: getIten":                     `did you mean "getItem"?`,
		"operation: getItem, fixed: {limt: 1}":   `did you mean "limit"?`,
		"operation: getItem, params: {limit: 1}": `needs the param "id"`,
		"operation: 'DELETE /items/{id}'":        "leads nowhere",
	} {
		loaded := load(t, upstream(untidy, "http://127.0.0.1")+"tools: {a: {http: {upstream: api, "+step+"}}}\n")
		contains(t, loaded.Report(), want)
		if loaded.Err() == nil {
			t.Errorf("%s was accepted", step)
		}
	}
	contains(t, load(t, upstream("testdata/parts.yaml", "http://127.0.0.1")).Report(), "not a Swagger 2.0 or OpenAPI 3 document")
	contains(t, load(t, "upstreams: {a: {type: http, url: 'http://127.0.0.1', expose: all}}").Report(), "add openapi: FILE")
}

// large gives a document in which every schema reaches all the others.
func large(operations int) string {
	var paths, schemas []string
	for i := range operations {
		var properties []string
		for j := range 30 {
			properties = append(properties, fmt.Sprintf(`"field%d_%d":{"type":"string","description":%q}`, i, j, strings.Repeat("Some words. ", 20)))
		}
		for j := range 3 {
			properties = append(properties, fmt.Sprintf(`"link%d":{"$ref":"#/definitions/S%d"}`, j, (i*3+j+1)%operations))
		}
		schemas = append(schemas, fmt.Sprintf(`"S%d":{"properties":{%s}}`, i, strings.Join(properties, ",")))
		paths = append(paths, fmt.Sprintf(`"/p%d/{id}":{"put":{"parameters":[{"in":"body","name":"b","schema":{"$ref":"#/definitions/S%[1]d"}}]}}`, i))
	}
	return fmt.Sprintf(`{"swagger":"2.0","paths":{%s},"definitions":{%s}}`, strings.Join(paths, ","), strings.Join(schemas, ","))
}

func TestPublishedSchemasStaySmall(t *testing.T) {
	_, tool := tools(t, load(t, upstream(write(t, "api.json", large(40)), "http://127.0.0.1")+"    expose: {tools: [put_p0_id]}\n"))
	if size := len(tool["put_p0_id"].Params.Published()); size > 32<<10 {
		t.Errorf("the schema has %d bytes", size)
	}
}

func BenchmarkLoad(b *testing.B) {
	document := large(1200)
	text := upstream(write(b, "api.json", document), "http://127.0.0.1") + "    expose: all\n"
	b.SetBytes(int64(len(document)))
	b.ReportAllocs()
	for b.Loop() {
		if names, _ := tools(b, load(b, text)); len(names) != 1200 {
			b.Fatalf("%d tools", len(names))
		}
	}
}

// FuzzConvert checks that whatever can be read as a document loads, and gives the same tools when it is imported.
func FuzzConvert(f *testing.F) {
	for _, name := range []string{untidy, requests, "testdata/forms.json"} {
		data, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(strings.ReplaceAll(string(data), "parts.yaml", ""))
	}
	f.Fuzz(func(t *testing.T, document string) {
		// A made-up $ref must not reach a file outside the test.
		if strings.Count(document, "$ref") != strings.Count(document, `$ref: "#`) || strings.Contains(document, `\`) {
			t.Skip()
		}
		path := write(t, "api.yaml", document)
		imported, _ := openapi.Import(path, "http://127.0.0.1/v1", &node.Sources{})
		if imported == nil {
			return
		}
		loaded := load(t, upstream(path, "http://127.0.0.1/v1")+"    expose: all\n")
		exposed, tool := tools(t, loaded)
		for _, route := range tool {
			route.Operation.Response()
		}
		if names, _ := tools(t, load(t, string(imported))); !slices.Equal(names, exposed) {
			t.Errorf("imported %v, exposed %v\n%s", names, exposed, loaded.Report())
		}
	})
}
