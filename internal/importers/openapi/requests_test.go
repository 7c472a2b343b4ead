package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers/openapi"
)

const requests = "testdata/requests.yaml"

// eachWay serves a document's operations exposed, named by steps, and imported.
func eachWay(t *testing.T, document, url string, test func(t *testing.T, call func(tool, params string) string)) {
	exposed := upstream(document, url) + "    expose: all\n"
	names, _ := tools(t, load(t, exposed))
	steps := upstream(document, url) + "tools:\n"
	for _, name := range names {
		steps += fmt.Sprintf("  %s: {http: {upstream: api, operation: %[1]s}}\n", name)
	}
	imported, problems := openapi.Import(document, url, &node.Sources{})
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	imported = []byte(strings.Replace(string(imported), "confirm: true", "timeout: 30s", 1)) // nobody is there to confirm
	for way, config := range map[string]string{"expose": exposed, "operation": steps, "import": string(imported)} {
		t.Run(way, func(t *testing.T) { test(t, serve(t, config)) })
	}
}

func TestRequestsFollowTheDocument(t *testing.T) {
	const gif = `"R0lGODlh"` // GIF89a
	cases := []struct{ tool, params, want string }{
		{"search", `{"the_filter":"qty gt 1+1"}`, "<GET /search?the%20filter=qty%20gt%201%2B1"},
		{"search", `{"since":"2025-03-04T09:30:00"}`, "?since=2025-03-04T09%3A30%3A00"},
		{"search", `{"since":null,"x-mode":null}`, "<GET /search"},
		{"search", `{"X-Mode":"a"}`, "X-Mode: unknown field"},
		{"search", `{"api_key":"a"}`, "api_key: unknown field"},
		{"purge", `{}`, "<PURGE /search"},
		{"whole", `{"a":"x y","b":{"c":1}}`, "<GET /whole?a=x%20y&b=%7B%22c%22%3A1%7D"},

		{"defaults", `{"sort":"up"}`, "<POST /v2/defaults?size=10&sort=up"},
		{"defaults", `{"sort":"up","unit":null}`, "{'unit':'kg'}"},
		{"defaults", `{"sort":"up","version":"v3","size":5}`, "<POST /v3/defaults?size=5&sort=up"},
		{"defaults", `{}`, "sort: "},

		{"form", `{"billing":{"city":"Paris"},"shipping":{"city":"Rome"}}`, " billing=%7B%22city%22%3A%22Paris%22%7D&shipping=%7B%22city%22%3A%22Rome%22%7D>"},
		{"form", `{"loose":{"a":1},"note":"x y"}`, " a=1&note=x+y>"},

		{"parts", `{"encoded":` + gif + `}`, "filename='encoded' Content-Type: image/gif GIF89a"},
		{"parts", `{"nullable":` + gif + `,"encoded":null}`, "filename='nullable' Content-Type: image/gif GIF89a"},
		{"parts", `{"untyped":` + gif + `}`, "filename='untyped' Content-Type: image/gif GIF89a"},
		{"parts", `{"many":["aGk="]}`, "filename='many' Content-Type: application/pdf hi"},
		{"parts", `{"maybe_many":["aGk="]}`, "filename='maybe_many' Content-Type: image/gif hi"},
		{"parts", `{"by_encoding":` + gif + `}`, "Content-Type: image/gif GIF89a"},
		{"parts", `{"by_encoding":"aGk="}`, "Content-Type: image/png hi"},
		{"parts", `{"or_link":"aGk="}`, "filename='or_link' Content-Type: text/plain hi"},
		{"parts", `{"or_link_text":"aGk="}`, "; name='or_link' aGk="},
		{"parts", `{"stays_text":"aGk="}`, "; name='stays_text' aGk="},
		{"parts", `{"rows":"a,b"}`, "; name='rows' Content-Type: text/csv a,b"},
		{"parts", `{"meta":{"content":"x"}}`, "; name='meta' Content-Type: application/vnd.meta+json {'content':'x'}"},
		{"parts", `{"order":"<a/>"}`, "; name='order' Content-Type: application/xml <a/>"},
		{"parts", `{"label":"7"}`, "; name='label' Content-Type: application/json '7'"},
		{"parts", `{"label":"[7]"}`, "; name='label' Content-Type: application/json [7]"},
		{"part_choices", `{"scan":"aGk="}`, "filename='scan' Content-Type: text/plain hi"},
		{"unnamed_part", `{"file":"aGk=","file_filename":"a.txt"}`, "name='file'; filename='a.txt' Content-Type: text/plain hi"},
		{"json_or_parts", `{"avatar":"aGk="}`, "filename='avatar' Content-Type: text/plain hi"},

		{"raw_untyped", `{"body":"aGk="}`, " application/octet-stream hi>"},
		{"raw_string", `{"body":"aGk="}`, " application/pdf hi>"},
		{"raw_any_image", `{"body":` + gif + `}`, " image/gif GIF89a>"},
		{"raw_images", `{"body":` + gif + `}`, " image/gif GIF89a>"},
		{"raw_encoded", `{"body":"aGk="}`, " image/png aGk=>"},
		{"plain_object", `{"a":1}`, " text/plain {'a':1}>"},
		{"list_is_no_form", `{"body":[1]}`, " application/json [1]>"},

		{"vehicle", `{"kind":"bike","gears":3}`, "{'kind':'bike','gears':3}"},
		{"vehicle", `{"kind":"Car","gears":"manual"}`, "{'kind':'Car','gears':'manual'}"},
		{"vehicle", `{"kind":"Tandem","seats":2}`, "{'kind':'Tandem','seats':2}"},
		{"garage", `{"parked":[{"kind":"Car","tows":{"gears":3,"kind":"bike"}}]}`, "'tows':{'gears':3,'kind':'bike'}"},
		{"garage", `{"parked":[{"kind":"bike","gears":null}]}`, "{'parked':[{'kind':'bike'}]}"},
		{"garage", `{"parked":[{"kind":"bike","wings":2}]}`, "Invalid params"},
		{"mapped", `{"body":{"kind":"auto"}}`, "{'kind':'auto'}"},
		{"mapped", `{"body":{"kind":"Car"}}`, "Invalid params"},

		{"conditional", `{"bare":1,"zip":"9","plan":"free","seats":2,"trial":true}`, "{'trial':true,'zip':'9','plan':'free','seats':2,'bare':1}"},
		{"conditional", `{}`, "bare: "},
		{"patterned", `{"body":{"a":1,"x-b":2}}`, "{'a':1,'x-b':2}"},
		{"patterned", `{"body":{"b":2}}`, "b: unknown field"},
		{"optional_body", `{"a":1}`, " application/json {'a':1}>"},
		{"nested", `{"tree":{"next":{"next":{}}}}`, "{'tree':{'next':{'next':{}}}}"},
	}
	eachWay(t, requests, echo(t), func(t *testing.T, call func(tool, params string) string) {
		for _, c := range cases {
			if got := call(c.tool, c.params); !strings.Contains(got, c.want) {
				t.Errorf("%s %s: want %s in\n%s", c.tool, c.params, c.want, got)
			}
		}
		for tool, absent := range map[string]string{"optional_body": "json", "parts": "name="} {
			if got := call(tool, `{}`); !strings.Contains(got, `"<`) || strings.Contains(got, absent) {
				t.Errorf("with no arguments, %s gave %s", tool, got)
			}
		}
	})
}

func TestPublishedSchemasFollowTheDocument(t *testing.T) {
	loaded := load(t, upstream(requests, "http://127.0.0.1")+"    expose: all\n")
	_, tool := tools(t, loaded)
	contains(t, loaded.Report(), `the query parameter "api_key" is an API key`)
	for name, wanted := range map[string][]string{
		"search":   {`"format":"date-time"`},
		"defaults": {`"default":10`, `"required":["sort"]`},
		"vehicle":  {"(subtypes: bike, Car, Tandem)", "(when kind is Tandem)"},
		"garage":   {`"enum":["bike"]`, `"seats"`},
		"nested":   {`"level":{"enum":[2]}`},
	} {
		contains(t, string(tool[name].Params.Published()), wanted...)
	}
	contains(t, string(tool["purge"].Decl.Node.JSON()), `"readOnlyHint":false`)
}

func TestAcceptFollowsTheDocument(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "accepts ["+r.Header.Get("Accept")+"]")
	}))
	t.Cleanup(server.Close)
	for head, operations := range map[string][][2]string{
		"openapi: 3.0.0": {
			{"responses: {200: {content: {application/pdf: {}}}}", "application/pdf"},
			{"responses: {200: {content: {application/json: {}}}}", "application/json"},
			{"responses: {200: {content: {text/xml: {}, application/hal+json: {}}}}", "application/hal+json"},
			{"responses: {200: {}, 206: {content: {image/png: {}, image/gif: {}}}}", "image/png, image/gif"},
			{"responses: {200: {content: {text/csv: {}}}, default: {content: {application/json: {}}}}", "text/csv, application/json;q=0.5"},
			{"responses: {204: {}, 404: {content: {application/json: {}}}}", ""},
			{"responses: {200: {content: {'*/*': {}}}}", ""},
		},
		"swagger: '2.0'\nproduces: [application/json]": {
			{"produces: [application/pdf], responses: {200: {}}", "application/pdf"},
			{"responses: {200: {schema: {type: object}}}", "application/json"},
			{"responses: {200: {schema: {type: file}}}", ""},
			{"produces: [application/json, application/zip], responses: {200: {schema: {type: file}}}", "application/zip, application/json;q=0.5"},
		},
	} {
		document := head + "\npaths:\n"
		for i, op := range operations {
			document += fmt.Sprintf("  /%d: {get: {%s}}\n", i, op[0])
		}
		eachWay(t, write(t, "api.yaml", document), server.URL, func(t *testing.T, call func(tool, params string) string) {
			for i, op := range operations {
				contains(t, call(fmt.Sprint("get_", i), "{}"), "accepts ["+op[1]+"]")
			}
		})
	}
}

func TestNullIsAbsentForAnyTool(t *testing.T) {
	call := serve(t, `
rules:
  - {match: {name: pinned}, fixed: {tenant: "${{ nil }}"}}
tools:
  look:
    params:
      id: string
      size: {type: integer, default: 10}
      note: {type: [string, "null"], optional: true}
      where: {type: object, optional: true, properties: {city: {type: string}}, additionalProperties: {type: string}}
    respond: ${{ params }}
  pinned:
    params: {tenant: {type: string, optional: true}}
    respond: ${{ params }}
`)
	for _, c := range [][3]string{
		{"look", `{"id":"a","size":null,"note":null,"where":null}`, `{"id":"a","note":null,"size":10}`},
		{"look", `{"id":"a","where":{"city":null}}`, `"where":{}`},
		{"look", `{"id":null}`, "id: expected string"},
		{"look", `{"id":"a","other":null}`, "other: unknown field"},
		{"look", `{"id":"a","where":{"other":null}}`, "where.other: expected string"},
		// A pin that came to nothing must not widen the call.
		{"pinned", `{}`, "tenant: expected string"},
	} {
		contains(t, call(c[0], c[1]), c[2])
	}
}

func TestSchemasPastTheBudgetKeepTheirRequiredFields(t *testing.T) {
	document := write(t, "api.yaml", `openapi: 3.0.0
paths:
  /pay:
    post:
      operationId: pay
      requestBody: {content: {application/json: {schema: {properties: {price: {$ref: "#/Amount"}, tax: {$ref: "#/Amount"}}}}}}
Amount: {required: [value], properties: {value: {type: integer}, note: {description: `+strings.Repeat("long ", 4000)+`}}}
`)
	_, tool := tools(t, load(t, upstream(document, "http://127.0.0.1")+"    expose: all\n"))
	contains(t, string(tool["pay"].Params.Published()), `"price":{"type":"object","properties":{"value":{"type":"integer"}},"required":["value"]}`)
}
