package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestMockRunsTheStepsAheadOfACall(t *testing.T) {
	t.Parallel()
	config := fmt.Sprintf(`
upstreams: {api: {type: http, url: %q}}
tools:
  refund:
    params: {amount: integer}
    result: {status: {const: refunded}}
    steps:
      - {if: params.amount == 7, http: {upstream: api, path: /lucky}}
      - {if: params.amount > 100, fail: Too much}
      - ask: {sure: {method: elicitation/create, params: {message: "Sure?", requestedSchema: {type: object, properties: {}}}}}
      - http: {upstream: api, method: POST, path: /refunds}
      - {if: "!response.body.ok", fail: Refused}
    respond: {status: refunded}
methods:
  acme/blank:
    params: {n: integer}
    steps: [{if: params.n < 0, fail: {code: 400, message: Negative}}]
    http: {upstream: api, path: /blank}
    mock: {faults: {delay: 1ms}}
`, untouched(t))
	c := startProxy(t, setup{Config: config, Args: []string{"--mock"}}).declaring(t, modern, canAnswerAll)
	const refunded = `{"structuredContent":{"status":"refunded"}}`
	c.tool("refund", `{"amount":101}`).wantToolError(t, "Too much")
	c.tool("refund", `{"amount":7}`).wantResult(t, refunded)
	c.tool("refund", `{"amount":5}`).wantResult(t, `{"resultType":"input_required"}`)
	c.call("acme/blank", `{"n":-1}`).wantError(t, 400, "Negative")
	c.call("acme/blank", `{"n":1}`).wantResult(t, `{}`)

	answered := func(action string) reply {
		var asked struct{ RequestState string }
		must(t, json.Unmarshal(c.tool("refund", `{"amount":5}`).Result, &asked))
		return c.call("tools/call", fmt.Sprintf(`{"name":"refund","arguments":{"amount":5},"requestState":%q,"inputResponses":{"sure":{"action":%q,"content":{}}}}`,
			asked.RequestState, action))
	}
	answered("decline").wantToolError(t, "declined")
	answered("accept").wantResult(t, refunded)
}

func TestExampleHasTheParamsThatFitIt(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Args: []string{"--mock"}, Config: `
methods:
  shop/getOrder:
    params: {id: integer, status: string, verbose: boolean}
    result: {id: integer, status: {const: paid}}
    mock: {}
`}).connect(t, modern)
	wantNoText(t, string(c.call("shop/getOrder", `{"id":7,"status":"any","verbose":true}`).wantResult(t, `{"id":7,"status":"paid"}`).Result), "verbose")
}

// choicesDocument has one operation, get, which gives a schema. Schemas are the members of components.schemas.
func choicesDocument(response string, schemas []string) setup {
	return setup{Config: exposing("api.yaml", "https://api.example.com"), Args: []string{"--mock", "--seed", "1"}, Files: map[string]string{"api.yaml": fmt.Sprintf(`
openapi: 3.0.3
info: {title: Choices, version: "1"}
paths: {/thing: {get: {operationId: get, responses: {200: {description: A thing, content: {application/json: {schema: %s}}}}}}}
components: {schemas: {%s}}
`, response, strings.Join(schemas, ", "))}}
}

func schemaRef(name string) string { return fmt.Sprintf(`{$ref: "#/components/schemas/%s"}`, name) }

func TestMockOfManyLargeChoicesFits(t *testing.T) {
	t.Parallel()
	var fields, choices []string
	for i := range 100 {
		fields = append(fields, fmt.Sprintf("field%d: {type: string, description: One of many.}", i))
	}
	schemas := []string{"Level4: {type: object, required: [leaf], properties: {leaf: {type: integer}}}"}
	for i := range 4 {
		schemas = append(schemas, fmt.Sprintf("Level%d: {type: object, required: [next], properties: {next: %s}}", i, schemaRef(fmt.Sprint("Level", i+1))))
	}
	for i := range 30 {
		schemas = append(schemas, fmt.Sprintf("Branch%d: {type: object, required: [next], properties: {next: %s, %s}}", i, schemaRef("Level0"), strings.Join(fields, ", ")))
		choices = append(choices, schemaRef(fmt.Sprint("Branch", i)))
	}
	c := startProxy(t, choicesDocument("{oneOf: ["+strings.Join(choices, ", ")+"]}", schemas)).connect(t, modern)
	for range 40 {
		wantText(t, string(c.tool("get", "{}").Result), `"next":{"next":{"next":{"next":{"next":{"leaf":`, `"field99":`)
	}
}

func TestMockNamesTheBranchThatItMade(t *testing.T) {
	t.Parallel()
	branch := func(name, parent string) string {
		return fmt.Sprintf("%s: {allOf: [%s, {required: [of%[1]s], properties: {of%[1]s: {type: integer}}}]}", name, schemaRef(parent))
	}
	const base = "type: object, required: [kind], properties: {kind: {type: string}}"
	schemas := []string{
		"Base: {" + base + "}", branch("Bike", "Base"), branch("Car", "Base"),
		"Pet: {" + base + ", discriminator: {propertyName: kind, mapping: {dog: Dog}}}", branch("Dog", "Pet"), branch("Cat", "Pet"),
	}
	vehicles := "{oneOf: [" + schemaRef("Bike") + ", " + schemaRef("Car") + "], discriminator: {propertyName: kind, mapping: {bike: Bike}}}"
	for response, kinds := range map[string]map[string]string{
		vehicles:         {"bike": "ofBike", "Car": "ofCar"},
		schemaRef("Pet"): {"dog": "ofDog", "Cat": "ofCat", "Pet": "kind"},
		schemaRef("Dog"): {"dog": "ofDog"},
	} {
		c, seen := startProxy(t, choicesDocument(response, schemas)).connect(t, modern), map[string]bool{}
		for range 30 {
			value := toolValue(t, c.tool("get", "{}").Result).(map[string]any)
			kind := value["kind"].(string)
			if seen[kind] = true; value[kinds[kind]] == nil {
				t.Fatalf("%s gave %v", response, value)
			}
		}
		wantEqual(t, "the kinds that "+response+" gave", len(seen), len(kinds))
	}
}
