package e2e

import (
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestResultsFitTheSpecification(t *testing.T) {
	t.Parallel()
	for _, revision := range []era{"2024-11-05", "2025-03-26", "2025-06-18", legacy, modern} {
		t.Run(string(revision), func(t *testing.T) {
			text := readFile(t, sharedData(t, "mcp-schema/"+string(revision)+".json"))
			compiler := jsonschema.NewCompiler()
			must(t, compiler.AddResource("mcp.json", decode([]byte(text))))
			definitions := "mcp.json#/definitions/"
			if strings.Contains(text, `"$defs"`) {
				definitions = "mcp.json#/$defs/"
			}
			check := func(name string, r reply) {
				t.Helper()
				schema, err := compiler.Compile(definitions + name)
				must(t, err)
				if err := schema.Validate(decode(r.wantResult(t, `{}`).Result)); err != nil {
					t.Errorf("%s: %v", r.Result, err)
				}
			}

			c := startProxy(t, setup{Config: example(t, "search.yaml")}).dial(t, revision)
			if revision == modern {
				check("DiscoverResult", c.call("server/discover", ""))
			} else {
				check("InitializeResult", c.initialize())
			}
			check("ListToolsResult", c.call("tools/list", ""))
			check("CallToolResult", c.tool("search", searchThree))
			check("CallToolResult", c.tool("search", `{"query":42}`))
			check("Result", c.call("acme/search", searchThree))
		})
	}
}
