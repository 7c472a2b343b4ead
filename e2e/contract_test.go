package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/internal/publicdata"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func openRPCMetaSchema(t *testing.T) *jsonschema.Schema {
	if _, err := os.Stat(filepath.Join("node", "node_modules", "@open-rpc")); err != nil {
		missing(t, `"npm install" in e2e/node`)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	for _, meta := range runNode[[]map[string]any](t, "openrpc.mjs", nil) {
		delete(meta, "$schema") // it names draft-07 by an address of its own
		id := meta["$id"].(string)
		must(t, compiler.AddResource(id, meta))
		// It is referred to both with and without the final slash.
		must(t, compiler.AddResource(strings.TrimSuffix(id, "/"), map[string]any{"$ref": id}))
	}
	compiled, err := compiler.Compile("https://meta.open-rpc.org/")
	must(t, err)
	return compiled
}

func TestOpenRPCFitsItsMetaSchema(t *testing.T) {
	t.Parallel()
	meta := openRPCMetaSchema(t)
	if meta.Validate(decode([]byte(`{"openrpc":"1.3.2","info":{"title":"a","version":"1"},
		"methods":[{"name":"a","params":[{"name":"p","schema":{"type":"text"}}]}]}`))) == nil {
		t.Fatal("the meta-schema does not check embedded schemas")
	}
	paths := append(glob(t, "examples/configs/*.yaml"), glob(t, "internal/contract/testdata/*.yaml")...)
	dir := folder(t.TempDir())
	// In a subtest, so that only these are skipped without the data.
	t.Run("find public documents", func(t *testing.T) {
		for _, document := range publicdata.Glob(t, "openapi/*.*.*") {
			name := filepath.Base(document) + ".yaml"
			dir.write(t, name, fmt.Sprintf("upstreams: {api: {type: http, url: 'http://127.0.0.1:1', openapi: %q, expose: all}}", document))
			paths = append(paths, dir.path(name))
		}
	})
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			doc := decode([]byte(runCLI(t, setup{}, "describe", "-c", path, "--format", "openrpc").wantExit(t, 0).Stdout)).(map[string]any)
			must(t, meta.Validate(doc))
			// Tools and the like are promised to be Method Objects too.
			for _, key := range []string{"x-mcp-tools", "x-mcp-prompts", "x-mcp-resources", "x-mcp-notifications"} {
				more, _ := doc[key].([]any)
				doc["methods"] = append(doc["methods"].([]any), more...)
			}
			must(t, meta.Validate(doc))
			checkExamplesFit(t, doc)
		})
	}
}

// checkExamplesFit compiles each schema where it stands, as draft-07, so that every $ref has to resolve.
func checkExamplesFit(t *testing.T, doc map[string]any) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	must(t, compiler.AddResource("openrpc.json", doc))
	fits := func(method int, pointer string, value any) {
		compiled, err := compiler.Compile(fmt.Sprintf("openrpc.json#/methods/%d/%s", method, pointer))
		must(t, err)
		must(t, compiled.Validate(value))
	}
	for i, entry := range doc["methods"].([]any) {
		method := entry.(map[string]any)
		examples, _ := method["examples"].([]any)
		for _, example := range examples {
			pair, params := example.(map[string]any), map[string]any{}
			for _, param := range pair["params"].([]any) {
				params[param.(map[string]any)["name"].(string)] = param.(map[string]any)["value"]
			}
			if method["x-mcp-params"] != nil {
				fits(i, "x-mcp-params", params)
			}
			if result, ok := pair["result"].(map[string]any); ok {
				fits(i, "result/schema", result["value"])
			}
		}
	}
}

func TestDescribeShowsNoSecret(t *testing.T) {
	t.Parallel()
	s := setup{Config: "secrets: {s: {env: S}}\nserver: {instructions: 'Use ${{ secrets.s }}'}", Env: []string{"S=open-sesame"}}
	r := runCLI(t, s, "describe").wantExit(t, 0)
	wantText(t, r.Stdout, "# mcpproxy", "Use ")
	if strings.Contains(r.Stdout+r.Stderr, "open-sesame") {
		t.Errorf("the secret shows in %s", r.Stdout)
	}
	wantText(t, runCLI(t, s, "describe", "--format", "html").wantExit(t, 1).Stderr, "markdown or openrpc")
}

const (
	oneMethod  = "methods: {acme/a: {respond: {}}}"
	twoMethods = "methods: {acme/a: {respond: {}}, acme/b: {respond: {}}}"
)

func TestDiffExitStatus(t *testing.T) {
	t.Parallel()
	s := setup{Files: map[string]string{"one.yaml": oneMethod, "two.yaml": twoMethods, "bad.yaml": "metods: {}"}}
	wantText(t, runCLI(t, s, "diff", "one.yaml", "one.yaml").wantExit(t, 0).Stdout, "nothing changes")
	wantText(t, runCLI(t, s, "diff", "one.yaml", "two.yaml").wantExit(t, 0).Stdout, "added:", `method "acme/b"`)
	wantText(t, runCLI(t, s, "diff", "two.yaml", "one.yaml").wantExit(t, 1).Stdout, "breaking:", `method "acme/b": removed`)
	wantText(t, runCLI(t, s, "diff", "bad.yaml", "absent.yaml").wantExit(t, 2).Stderr, "bad.yaml:1:1", "absent.yaml")
	wantText(t, runCLI(t, s, "diff", "one.yaml").wantExit(t, 2).Stderr, "two config files")
	wantText(t, runCLI(t, s, "diff", "--fast").wantExit(t, 2).Stderr, "--help")
}

func TestReloadLogsWhatChangesForClients(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: oneMethod})
	save := func(text string) string {
		return p.expectLog(t, "the contract changed", func() { p.replace(t, configName, text) })
	}
	wantText(t, save(twoMethods), `"level":"info"`, "0 breaking, 1 added", "acme/b")
	wantText(t, save(oneMethod), `"level":"warn"`, "1 breaking, 0 added", "removed")
}
