package config

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"mcpproxy/config/node"
)

func TestJSONSchemaAgreesWithTheLoader(t *testing.T) {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(JSONSchema(StepKinds)))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("config.json", doc))
	schema, err := compiler.Compile("config.json")
	must(t, err)
	validate := func(f txtar.File) error {
		n, problems := node.Parse(f.Name, f.Data)
		equal(t, problems, nil)
		return schema.Validate(n.Value())
	}
	for _, f := range txtar.Parse([]byte(everything + layered)).Files {
		if f.Name == "main.yaml" || f.Name == "layer.yaml" {
			must(t, validate(f))
		}
	}
	for _, name := range strings.Fields("unknown-key camel-case synonym wrong-level no-near-key no-unit bad-values steps-map required auth-word") {
		data, err := os.ReadFile("testdata/mistakes/" + name + ".txtar")
		must(t, err)
		if validate(txtar.Parse(data).Files[0]) == nil {
			t.Errorf("the schema accepts %s", name)
		}
	}
}

func TestReference(t *testing.T) {
	for _, want := range []string{"## HTTP Step\n", "| `timeout` | duration | `30s` |", "list of [Step](#step)", "[Expose](#expose) or `all`"} {
		if !strings.Contains(referenceTables(StepKinds), want) {
			t.Errorf("the reference lacks %q", want)
		}
	}
}
