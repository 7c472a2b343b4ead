package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"mcpproxy/internal/schema"
	examples "mcpproxy/internal/schema/example"
)

// BenchmarkValidRequests measures how many operations of the documents in OPENAPI_DOCUMENTS send valid requests. Each
// is called twice, with all its arguments and with only the required ones, and kin-openapi judges both requests. Real
// documents contradict themselves, so one that is not valid is printed with its cause and fails nothing.
func BenchmarkValidRequests(b *testing.B) {
	for _, path := range largeDocuments(b) {
		b.Run(filepath.Base(path), func(b *testing.B) {
			document, base := readDocument(b, path)
			operations := operationsOf(document)
			var upstream recorder
			c := startProxy(b, setup{Config: exposing(path, serveREST(b, map[string]http.HandlerFunc{"/": upstream.ServeHTTP}))}).connect(b, modern)
			tools, valid := listAllTools(b, c), 0
			wantEqual(b, "the number of tools", len(tools), len(operations))
			for _, tool := range tools {
				var failed error
				for _, all := range []bool{true, false} {
					maker := argumentMaker{root: tool.InputSchema, all: all, rng: rand.New(rand.NewPCG(1, 2))} //nolint:gosec // test data
					got := c.tool(tool.Name, string(toJSON(maker.value(tool.InputSchema, 0))))
					if requests := upstream.take(); len(requests) != 1 {
						failed = cmp.Or(failed, fmt.Errorf("not sent: %s", toJSON(got.message)))
					} else if err := judge(b, requests[0], tool.Name, base, operations); err != nil {
						failed = cmp.Or(failed, fmt.Errorf("all=%t: %w", all, err))
					}
				}
				if failed == nil {
					valid++
				} else {
					fmt.Printf("%s %s %.400s\n", filepath.Base(path), tool.Name, strings.Join(strings.Fields(failed.Error()), " "))
				}
			}
			b.ReportMetric(float64(len(operations)), "operations")
			b.ReportMetric(float64(valid), "valid")
		})
	}
}

func largeDocuments(b *testing.B) []string {
	paths := filepath.SplitList(os.Getenv("OPENAPI_DOCUMENTS"))
	if len(paths) == 0 {
		b.Skip("set OPENAPI_DOCUMENTS to the absolute paths of some OpenAPI documents")
	}
	return paths
}

func listAllTools(t testing.TB, c *client) (tools []listedTool) {
	for params := "{}"; ; {
		var page struct {
			Tools      []listedTool
			NextCursor string
		}
		decoder := json.NewDecoder(bytes.NewReader(c.call("tools/list", params).Result))
		decoder.UseNumber()
		must(t, decoder.Decode(&page))
		if tools = append(tools, page.Tools...); page.NextCursor == "" {
			return tools
		}
		params = fmt.Sprintf(`{"cursor":%q}`, page.NextCursor)
	}
}

// judge holds a request to the operation of its tool's name, or else to the first that has its method and path.
func judge(t testing.TB, s sent, tool, basePath string, operations []*routers.Route) error {
	req, err := http.NewRequestWithContext(t.Context(), s.Method, s.URI, strings.NewReader(s.Body))
	must(t, err)
	req.Header = s.Header
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}
	options.WithCustomSchemaErrorFunc(func(err *openapi3.SchemaError) string {
		return fmt.Sprintf("/%s: %s", strings.Join(err.JSONPointer(), "/"), cmp.Or(err.Reason, fmt.Sprint(err.Origin)))
	})
	var input *openapi3filter.RequestValidationInput
	for _, route := range operations {
		if route.Method != s.Method || input != nil && route.Operation.OperationID != tool {
			continue
		}
		if values, ok := pathValues(basePath+route.Path, req.URL); ok {
			input = &openapi3filter.RequestValidationInput{Request: req, Route: route, PathParams: values, Options: options}
		}
	}
	if input == nil {
		return errors.New("no operation has the path " + req.URL.Path)
	}
	return openapi3filter.ValidateRequest(t.Context(), input)
}

var pathVariable = regexp.MustCompile(`\\\{(.*?)\\\}`)

func pathValues(template string, address *url.URL) (map[string]string, bool) {
	if prefix, _, _ := strings.Cut(template, "{"); !strings.HasPrefix(address.Path, prefix) {
		return nil, false
	}
	quoted := regexp.QuoteMeta(template)
	found := regexp.MustCompile("^" + pathVariable.ReplaceAllString(quoted, "([^/]+)") + "$").FindStringSubmatch(address.Path)
	if found == nil {
		return nil, false
	}
	values := map[string]string{}
	for i, name := range pathVariable.FindAllStringSubmatch(quoted, -1) {
		values[strings.ReplaceAll(name[1], `\`, "")] = found[i+1]
	}
	return values, true
}

// argumentMaker makes a tool's arguments from nothing but its published schema.
type argumentMaker struct {
	root map[string]any
	// all means optional fields too, and the first of each choice. Otherwise it is the last choice that is not null.
	all bool
	rng *rand.Rand
}

// optionalDepth is how deep optional fields and items are made, since a schema may hold itself.
const optionalDepth = 6

func (m argumentMaker) value(v any, depth int) any {
	rules, _ := v.(map[string]any)
	if ref, ok := rules["$ref"].(string); ok {
		return m.value(m.root["$defs"].(map[string]any)[strings.TrimPrefix(ref, "#/$defs/")], depth)
	}
	if choices, ok := rules["anyOf"].([]any); ok {
		return m.value(m.choose(rules, choices), depth)
	}
	kind := rules["type"]
	if kinds, ok := kind.([]any); ok {
		kind = kinds[max(0, slices.IndexFunc(kinds, func(kind any) bool { return kind != "null" }))]
	}
	extras := m.all && depth < optionalDepth
	switch {
	case rules["enum"] != nil || rules["const"] != nil:
	case kind == "object":
		object := map[string]any{}
		properties, _ := rules["properties"].(map[string]any)
		required, _ := rules["required"].([]any)
		for _, name := range required {
			object[name.(string)] = m.value(properties[name.(string)], depth+1)
		}
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			if object[name] == nil && (extras || len(object) < count(rules["minProperties"], 0)) && len(object) < count(rules["maxProperties"], len(properties)) {
				object[name] = m.value(properties[name], depth+1)
			}
		}
		for len(object) < count(rules["minProperties"], 0) {
			object[fmt.Sprint("key", len(object))] = m.value(rules["additionalProperties"], depth+1)
		}
		return object
	case kind == "array":
		items := []any{}
		for len(items) < count(rules["minItems"], 0) || len(items) == 0 && (extras || depth == 1) && count(rules["maxItems"], 1) > 0 {
			items = append(items, m.value(rules["items"], depth+1))
		}
		return items
	case rules["contentEncoding"] == "base64":
		return []byte("\x00\x01 some bytes")
	}
	return m.scalar(rules, cmp.Or[any](kind, "string"))
}

// choose gives one choice, together with the keywords that stand beside the choices.
func (m argumentMaker) choose(rules map[string]any, choices []any) map[string]any {
	choices = slices.DeleteFunc(slices.Clone(choices), func(choice any) bool { return choice.(map[string]any)["type"] == "null" })
	merged := maps.Clone(rules)
	delete(merged, "anyOf")
	if !m.all {
		slices.Reverse(choices)
	}
	if len(choices) == 0 {
		return merged
	}
	for key, v := range choices[0].(map[string]any) {
		if names, ok := merged[key].([]any); ok && key == "required" {
			v = slices.Concat(names, v.([]any))
		} else if properties, ok := merged[key].(map[string]any); ok && key == "properties" {
			properties = maps.Clone(properties)
			maps.Copy(properties, v.(map[string]any))
			v = properties
		}
		merged[key] = v
	}
	return merged
}

// scalar keeps text with no rules to one word, which any place in a request can hold.
func (m argumentMaker) scalar(rules map[string]any, kind any) any {
	rules = maps.Clone(rules)
	if rules == nil {
		rules = map[string]any{}
	}
	maps.DeleteFunc(rules, func(key string, _ any) bool { return key == "default" || key == schema.CheckFormat })
	if rules["enum"] == nil && rules["const"] == nil {
		rules["type"] = kind
	}
	compiled, err := schema.CompilePublished(toJSON(rules))
	if err != nil {
		return nil
	}
	for _, word := range []string{fmt.Sprint("word", m.rng.IntN(1000)), fmt.Sprint(m.rng.Int32())} {
		if compiled.Validate(word) == nil {
			return word
		}
	}
	made, err := examples.New(compiled).JSON(m.rng)
	if err != nil {
		return nil
	}
	return json.RawMessage(made)
}

func count(v any, otherwise int) int {
	if number, ok := v.(json.Number); ok {
		n, _ := number.Int64()
		return int(n)
	}
	return otherwise
}
