package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkScaleRules times the real binary from its start until it has listed 1,234 operations, with 100 rules and
// with none, by turns. The document is made up, and so loads faster than a real one of that size.
func BenchmarkScaleRules(b *testing.B) {
	const operations, groups = 1234, 20
	document := filepath.Join(b.TempDir(), "api.json")
	must(b, os.WriteFile(document, manyOperations(operations, groups), 0o600))
	plain := exposing(document, "http://127.0.0.1:1")
	ruled := plain + "rules:\n"
	for i := range groups {
		ruled += strings.ReplaceAll(`  - {match: {tag: group#, http: DELETE}, confirm: true}
  - {match: {name: "group#_*"}, fixed: {owner: acme}}
  - {match: {tag: group#}, except: {read_only: true}, allow: '"group#" in caller.scopes || caller.id == "anonymous"'}
  - {match: {upstream: api, tag: group#, http: GET}, cache: 1m, rate_limit: {requests: 100, per: 1m}}
  - {match: {tag: group#, http: [POST, PUT]}, after: [{http: {upstream: api, path: /events, json: {route: "${{ route.name }}"}}}]}
`, "#", fmt.Sprint(i))
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, config := range []string{plain, ruled} {
			start := time.Now()
			p := startProxy(b, setup{Config: config})
			got, _ := p.countTools(b)
			took[i] += time.Since(start)
			p.terminate()
			wantEqual(b, "the number of tools", got, operations)
		}
	}
	b.ReportMetric(took[0].Seconds()*1000/float64(b.N), "ms-without")
	b.ReportMetric(100*float64(took[1]-took[0])/float64(took[0]), "%-added")
}

// manyOperations gives an OpenAPI document whose operations are spread over some tags.
func manyOperations(count, groups int) []byte {
	type object = map[string]any
	fields := object{}
	for i := range 12 {
		fields[fmt.Sprint("field", i)] = object{"type": "string", "description": "One of the things that can be set on it."}
	}
	var parameters []object
	for _, name := range []string{"owner", "repo", "id"} {
		parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	paths := object{}
	for i := range count {
		method, group := []string{"get", "post", "put", "delete"}[i/groups%4], fmt.Sprint("group", i%groups)
		operation := object{
			"operationId": fmt.Sprint(group, "_", method, i), "tags": []string{group}, "summary": "Work on a thing", "parameters": parameters,
			"responses": object{"200": object{"description": "Done"}},
		}
		if method == "post" || method == "put" {
			operation["requestBody"] = object{"content": object{"application/json": object{"schema": object{"type": "object", "properties": fields}}}}
		}
		paths[fmt.Sprintf("/repos/{owner}/{repo}/things%d/{id}", i)] = object{method: operation}
	}
	return toJSON(object{"openapi": "3.0.3", "info": object{"title": "Things", "version": "1"}, "paths": paths})
}
