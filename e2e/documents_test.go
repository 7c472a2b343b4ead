package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"mcpproxy/internal/publicdata"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"go.yaml.in/yaml/v4"
)

// sent is a request that reached the upstream, with a fixed multipart boundary.
type sent struct {
	Method, URI string
	Header      http.Header
	Body        string
}

// recorder is an upstream that accepts anything.
type recorder struct {
	mu       sync.Mutex // guards requests
	requests []sent
}

func (rec *recorder) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if _, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); params["boundary"] != "" {
		body = bytes.ReplaceAll(body, []byte(params["boundary"]), []byte("BOUNDARY"))
		r.Header.Set("Content-Type", "multipart/form-data; boundary=BOUNDARY")
	}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.requests = append(rec.requests, sent{r.Method, r.RequestURI, r.Header, string(body)})
}

func (rec *recorder) take() []sent {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	taken := rec.requests
	rec.requests = nil
	return taken
}

type listedTool struct {
	Name, Description string
	InputSchema       map[string]any
	Annotations       map[string]any `json:",omitempty"`
}

// TestPublicDocuments has the TypeScript client call every operation of every document, with all its params.
// kin-openapi, which the product does not use, judges the requests.
func TestPublicDocuments(t *testing.T) {
	t.Parallel()
	for _, path := range publicdata.Glob(t, "openapi/*.*.*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			document, base := readDocument(t, path)
			var upstream recorder
			backend := serveREST(t, map[string]http.HandlerFunc{"/": upstream.ServeHTTP})
			exposed := startProxy(t, setup{Config: exposing(path, backend)})
			imported := startProxy(t, importedSetup(t, path, backend+base))

			lists := runSDK(t, sdkSession{URL: exposed.URL, Ops: []sdkOp{{Op: "listTools"}}}, sdkSession{URL: imported.URL, Ops: []sdkOp{{Op: "listTools"}}})
			var list, importedList struct{ Tools []listedTool }
			must(t, json.Unmarshal(lists[0].Outcomes[0].wantResult(t, `{}`).Result, &list))
			must(t, json.Unmarshal(lists[1].Outcomes[0].wantResult(t, `{}`).Result, &importedList))
			for _, tool := range list.Tools { // an import leaves out this default
				maps.DeleteFunc(tool.Annotations, func(name string, value any) bool { return name == "readOnlyHint" && value == false })
			}
			wantExactJSON(t, toJSON(importedList), string(toJSON(list)))

			var ops []sdkOp
			var samples []*sampler
			for _, tool := range list.Tools {
				s := &sampler{root: tool.InputSchema}
				samples, ops = append(samples, s), append(ops, sdkTool(tool.Name, string(toJSON(s.sample(tool.InputSchema, 0)))))
			}
			callAll := func(p *proxy) []sent {
				for i, outcome := range runSDK(t, sdkSession{URL: p.URL, Ops: ops})[0].Outcomes {
					if outcome.Error != nil || bytes.Contains(outcome.Result, []byte("isError")) {
						t.Errorf("%s got %s", ops[i].Params, toJSON(outcome.message))
					}
				}
				requests := upstream.take()
				if len(requests) != len(ops) {
					t.Fatalf("%d calls made %d requests", len(ops), len(requests))
				}
				return requests
			}
			requests, unmet := callAll(exposed), operationsOf(document)
			wantEqual(t, "the number of tools", len(ops), len(unmet))
			for i, request := range callAll(imported) {
				// The import adds the document's credential.
				maps.DeleteFunc(request.Header, func(_ string, values []string) bool { return strings.Contains(values[0], credential) })
				wantExactJSON(t, toJSON(request), string(toJSON(requests[i])))
			}
			for i, request := range requests {
				for _, word := range samples[i].words {
					wantText(t, string(toJSON(request)), word)
				}
				if strings.HasPrefix(filepath.Base(path), "parameters-style") {
					continue // TestParameterStyles has these letter for letter
				}
				if err := request.meets(t, base, &unmet); err != nil {
					t.Errorf("%s sent %s: %v", ops[i].Params, toJSON(request), err)
				}
			}
		})
	}
}

const credential = "the-credential"

// importedSetup gives what "import openapi" prints, aimed at another URL and with its secrets filled in.
func importedSetup(t *testing.T, path, target string) setup {
	s := setup{Config: runCLI(t, setup{}, "import", "openapi", path).wantExit(t, 0).Stdout}
	var config struct {
		Upstreams map[string]any
		Secrets   map[string]struct{ Env string }
	}
	must(t, yaml.Unmarshal([]byte(s.Config), &config))
	// Its rules add helper tools and questions, which are no part of the document.
	s.Config = regexp.MustCompile(`(?m)^rules:\n(?:[ #-].*\n)*`).ReplaceAllString(s.Config, "")
	for _, secret := range config.Secrets {
		s.Env = append(s.Env, secret.Env+"="+credential)
	}
	runCLI(t, s, "check").wantExit(t, 0)
	wantEqual(t, "the number of upstreams", len(config.Upstreams), 1)
	for name := range config.Upstreams {
		s.Files = map[string]string{"local.yaml": fmt.Sprintf("upstreams: {%q: {url: %q}}", name, target)}
	}
	s.Args = []string{"-c", configName, "-c", "local.yaml"}
	return s
}

func readDocument(t testing.TB, path string) (_ *openapi3.T, basePath string) {
	var fields map[string]any
	must(t, yaml.Unmarshal([]byte(readFile(t, path)), &fields))
	if fields["swagger"] != nil {
		var old openapi2.T
		dropItemLists(fields)
		must(t, json.Unmarshal(toJSON(fields), &old))
		if old.Consumes == nil {
			old.Consumes = []string{"application/json"}
		}
		document, err := openapi2conv.ToV3(&old)
		must(t, err)
		return document, strings.TrimSuffix(old.BasePath, "/")
	}
	// Some of these documents ask for the impossible: exactly one of two schemas that every value matches, or a tree
	// in which each node has a parent.
	text := strings.NewReplacer(`"oneOf"`, `"anyOf"`, `"required":["id","name","parent"]`, `"required":["id","name"]`).Replace(string(toJSON(fields)))
	document, err := openapi3.NewLoader().LoadFromData([]byte(text))
	must(t, err)
	if len(document.Servers) == 0 {
		return document, ""
	}
	server, err := url.Parse(document.Servers[0].URL)
	must(t, err)
	return document, strings.TrimSuffix(server.Path, "/")
}

// dropItemLists takes out each "items" that is a list, which Swagger does not allow and kin-openapi can't read.
func dropItemLists(v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			dropItemLists(item)
		}
	case map[string]any:
		if _, isList := v["items"].([]any); isList {
			v["items"] = map[string]any{}
		}
		for _, field := range v {
			dropItemLists(field)
		}
	}
}

// operationsOf lists paths without variables first.
func operationsOf(document *openapi3.T) (all []*routers.Route) {
	for _, path := range document.Paths.InMatchingOrder() {
		item := document.Paths.Value(path)
		for method, operation := range item.Operations() {
			all = append(all, &routers.Route{Spec: document, Path: path, PathItem: item, Method: method, Operation: operation})
		}
	}
	return all
}

// meets finds the request's operation among those that no other request was for, and holds the request to it.
func (s sent) meets(t *testing.T, basePath string, unmet *[]*routers.Route) error {
	req, err := http.NewRequestWithContext(t.Context(), s.Method, s.URI, strings.NewReader(s.Body))
	must(t, err)
	req.Header = s.Header
	for i, route := range *unmet {
		pattern := regexp.MustCompile("^" + basePath + strings.NewReplacer("{", "(?P<", "}", ">[^/]+)").Replace(route.Path) + "$")
		values := pattern.FindStringSubmatch(req.URL.Path)
		if values == nil || route.Method != s.Method {
			continue
		}
		input := &openapi3filter.RequestValidationInput{Request: req, Route: route, PathParams: map[string]string{},
			Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}}
		for j, name := range pattern.SubexpNames() {
			input.PathParams[name] = values[j]
		}
		*unmet = slices.Delete(*unmet, i, i+1)
		if route.Operation.RequestBody != nil && s.Body == "" {
			return fmt.Errorf("%s takes a body", route.Path)
		}
		return openapi3filter.ValidateRequest(t.Context(), input)
	}
	return fmt.Errorf("no operation is left for %s %s", s.Method, req.URL.Path)
}

// sampler fills in a published schema, as a model would.
type sampler struct {
	root map[string]any
	// words are the free texts that it has made up, each different.
	words []string
}

func (s *sampler) sample(v any, depth int) any {
	schema, _ := v.(map[string]any)
	if ref, ok := schema["$ref"].(string); ok {
		if name, ok := strings.CutPrefix(ref, "#/$defs/"); ok {
			return s.sample(s.root["$defs"].(map[string]any)[name], depth)
		}
		return s.sample(s.root, depth)
	}
	if values, ok := schema["enum"].([]any); ok {
		return values[0]
	}
	parts, _ := schema["allOf"].([]any)
	for _, key := range []string{"oneOf", "anyOf"} {
		if choices, ok := schema[key].([]any); ok {
			parts = append(slices.Clip(parts), choices[0])
		}
	}
	object := map[string]any{}
	for _, part := range parts {
		sampled := s.sample(part, depth)
		fields, ok := sampled.(map[string]any)
		if !ok {
			return sampled
		}
		maps.Copy(object, fields)
	}
	kind := schema["type"]
	if kinds, ok := kind.([]any); ok {
		kind = kinds[0]
	}
	switch kind {
	case "boolean":
		return true
	case "integer", "number":
		return 7
	case "array":
		if depth > 4 {
			return []any{}
		}
		return []any{s.sample(schema["items"], depth+1), s.sample(schema["items"], depth+1)}
	case "string":
		return s.text(schema)
	}
	properties, _ := schema["properties"].(map[string]any)
	required, _ := schema["required"].([]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if object[name] == nil && (depth < 3 || depth < 8 && slices.Contains(required, any(name))) {
			object[name] = s.sample(properties[name], depth+1)
		}
	}
	return object
}

func (s *sampler) text(schema map[string]any) any {
	formats := map[any]string{"date-time": "2030-01-02T03:04:05Z", "date": "2030-01-02", "uri": "https://example.com/", "uuid": "00000000-0000-4000-8000-000000000000"}
	if text, ok := formats[schema["format"]]; ok {
		return text
	}
	s.words = append(s.words, fmt.Sprintf("word%03d", len(s.words)))
	word := s.words[len(s.words)-1]
	if schema["contentEncoding"] == "base64" {
		return []byte(word)
	}
	return word
}
