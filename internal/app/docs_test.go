package app

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// docsFiles are the files that configs in the docs name, and do not show.
var docsFiles = map[string]string{
	"upstreams.yaml":          "upstreams: {shop: {type: http, url: 'https://shop.example.com'}}",
	"routes/hello.yaml":       "tools: {hello: {respond: Hello}}",
	"skills/refunds/SKILL.md": "---\nname: refunds\ndescription: How to refund an order.\n---\nAsk for the receipt.\n",
	"handbook/leave.md":       "# Leave\n",
	"chart.html":              "<!doctype html><title>Sales</title>",
	"shop.yaml": `
openapi: 3.0.0
paths:
  /orders:
    get: {operationId: listOrders, tags: [orders], parameters: [{name: status, in: query, schema: {type: string}}]}
  /orders/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
    get: {operationId: getOrder}
    delete: {operationId: deleteOrder, tags: [orders]}`,
	"git.yaml": `
openapi: 3.0.0
paths:
  /repos/{owner}:
    delete: {operationId: deleteRepos, parameters: [{name: owner, in: path, required: true, schema: {type: string}}]}`,
}

// Each config is loaded, and its tests are run. One that needs a deployment's secrets or certificates is fenced as
// "yaml partial", and loaded as describe does. A block that starts with "# PATH.yaml" is a pack, which later blocks may use.
func TestConfigsInTheDocsLoad(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	dir, found := t.TempDir(), 0
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	for name, text := range docsFiles {
		write(name, text)
	}
	block := regexp.MustCompile("(?ms)^[ \t]*```ya?ml([^\n]*)\n((?:# (\\S+\\.yaml)\r?\n)?.*?)^[ \t]*```")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, match := range block.FindAllStringSubmatch(string(text), -1) {
			found++
			partial, config, name := strings.TrimSpace(match[1]) == "partial", match[2], match[3]
			if name != "" {
				write(name, config)
				config = "use: [./" + name + "]"
			}
			loaded := Load(Source{Files: []string{write("block.yaml", config)}, StandIns: partial})
			loaded.Test(t.Context())
			if report := loaded.Report(); report != "" {
				t.Errorf("%s:\n%s", page, report)
			}
		}
	}
	if found == 0 {
		t.Error("the docs have no configs")
	}
}

func TestExamplePacksPassTheirTests(t *testing.T) {
	loaded := Load(Source{Files: []string{"../../examples/packs/mcpproxy.yaml"}})
	loaded.Test(t.Context())
	if report := loaded.Report(); report != "" {
		t.Fatal(report)
	}
	tested := map[string]bool{}
	for _, test := range loaded.Plan.Config.Tests {
		if test.Pack != nil {
			tested[test.Pack.Name+".yaml"] = true
		}
	}
	paths, err := filepath.Glob("../../examples/packs/*.yaml")
	must(t, err)
	for _, path := range paths {
		if name := filepath.Base(path); name != "mcpproxy.yaml" && !tested[name] {
			t.Errorf("%s has no tests, or the example config does not use it", name)
		}
	}
}
