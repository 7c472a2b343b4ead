package e2e

import (
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

//nolint:misspell // a misspelt key is one of them
const threeMistakes = `server:
  nmae: shop
methods:
  acme/a:
    timeout: 30
    respond: {}
  acme/b:
    params: {query: string}
    respond: ${{ params.qeury }}
`

func TestCheckReportsEveryMistake(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check"}, {"serve", "--listen", "127.0.0.1:0"}, {"call", "acme/a"}} {
		r := runCLI(t, setup{Config: threeMistakes}, args...).wantExit(t, 1)
		wantText(t, r.Stdout+r.Stderr,
			configName+":2:3: ", "nmae: shop", `"name"`, //nolint:misspell // as in the config
			configName+":5:14: ", "timeout: 30", "30s",
			configName+":9:", "qeury", "query")
	}
}

func TestCheckNamesAMissingFile(t *testing.T) {
	t.Parallel()
	r := runCLI(t, setup{}, "check", "-c", "absent.yaml").wantExit(t, 1)
	wantText(t, r.Stdout+r.Stderr, "absent.yaml")
}

func TestCall(t *testing.T) {
	t.Parallel()
	s := setup{Config: example(t, "search.yaml")}
	found := runCLI(t, s, "call", "acme/search", searchThree).wantExit(t, 0)
	wantExactJSON(t, []byte(found.Stdout), threeItems)
	wantText(t, found.Stderr, "acme/searchProgress", "start", "done")

	wantJSON(t, []byte(runCLI(t, s, "call", "search", searchThree).wantExit(t, 0).Stdout), `{"structuredContent":`+threeItems+`}`)

	wantText(t, runCLI(t, s, "call", "acme/search", `{"query":42}`).wantExit(t, 1).Stderr, "Invalid params for acme/search: query: ")
	wantText(t, runCLI(t, s, "call", "acme/absent").wantExit(t, 1).Stderr, "acme/absent")
	wantText(t, runCLI(t, s, "call", "acme/search", `{query}`).wantExit(t, 1).Stderr, "JSON")
	runCLI(t, s, "call", "search", `{"query":42}`).wantExit(t, 1)
}

func TestCallReachesAnExposedTool(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		_, url := startSDKServer(t, e)
		s := setup{Config: example(t, "front.yaml"), Env: []string{"BACKEND_URL=" + url}}
		wantJSON(t, []byte(runCLI(t, s, "call", "echo", `{"text":"hi"}`).wantExit(t, 0).Stdout), `{"content":[{"text":"hi"}]}`)
	})
}

func TestLayers(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{
		Config: example(t, "search.yaml"),
		Files:  map[string]string{"staging.yaml": "tests: []\nserver: {name: staging, version: 1.10}\nmethods: {acme/search: {respond: {items: [canned]}}}"},
		Env:    []string{"MCPPROXY_SERVER__NAME=from-env", "MCPPROXY_PORT=unrelated"},
		Args:   []string{"-c", configName, "-c", "staging.yaml"},
	})
	c := p.dial(t, legacy)
	c.initialize().wantResult(t, `{"serverInfo":{"name":"from-env","version":"1.10"}}`)
	c.call("acme/search", searchThree).wantResult(t, `{"items":["canned"]}`).wantNotifications(t)
}

func TestInit(t *testing.T) {
	t.Parallel()
	s := setup{Dir: folder(t.TempDir())}
	runCLI(t, s, "init").wantExit(t, 0)
	runCLI(t, s, "check").wantExit(t, 0)
	wantText(t, string(startProxy(t, s).connect(t, modern).call("tools/list", "").Result), `"inputSchema"`)

	mine := setup{Config: versioned(1), Dir: folder(t.TempDir())}
	wantText(t, runCLI(t, mine, "init").wantExit(t, 1).Stderr, configName)
	wantEqual(t, "the existing file", readFile(t, mine.Dir.path(configName)), mine.Config)
}

func TestSchemaDescribesTheLanguage(t *testing.T) {
	t.Parallel()
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("config.json", decode([]byte(runCLI(t, setup{}, "schema").wantExit(t, 0).Stdout))))
	schema, err := compiler.Compile("config.json")
	must(t, err)
	validate := func(text string) error {
		var value any
		must(t, yaml.Unmarshal([]byte(text), &value))
		return schema.Validate(decode(toJSON(value)))
	}

	for _, path := range glob(t, "examples/configs/*.yaml") {
		if err := validate(readFile(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, wrong := range []string{"sevrer: {}", "methods: {acme/a: {respnd: 1}}", "methods: {acme/a: {steps: [{slep: 1s}]}}"} {
		if validate(wrong) == nil {
			t.Errorf("the schema accepts %s", wrong)
		}
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	wantText(t, runCLI(t, setup{}, "version").wantExit(t, 0).Stdout, builtVersion)
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		wantText(t, runCLI(t, setup{}, "completion", shell).wantExit(t, 0).Stdout, "mcpproxy", "__complete")
	}
	// This is the call that those scripts make.
	wantText(t, runCLI(t, setup{}, "__complete", "").wantExit(t, 0).Stdout, "serve", "check", "call", "init", "schema", "version")
}

// glob gives the absolute paths that match a pattern in the repository, of which there must be some.
func glob(t *testing.T, pattern string) []string {
	t.Helper()
	root, err := filepath.Abs(repoRoot)
	must(t, err)
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

func TestExamplesLoad(t *testing.T) {
	t.Parallel()
	for _, path := range glob(t, "examples/configs/*.yaml") {
		t.Run(filepath.Base(path), func(t *testing.T) { runCLI(t, setup{}, "check", "-c", path).wantExit(t, 0) })
	}
}
