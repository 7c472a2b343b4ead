package e2e

import "testing"

func TestSandboxKeepsWhatAnAPIRemembers(t *testing.T) {
	t.Parallel()
	s := operated(`upstreams: {pets: {type: http, url: "http://127.0.0.1:1", openapi: pets.yaml, expose: all}}`, "--mock")
	s.Files = map[string]string{"pets.yaml": `
openapi: 3.0.0
info: {title: Pets, version: "1"}
x-pet: &pet {application/json: {schema: {type: object, properties: {id: {type: integer, readOnly: true}, name: {type: string}}}}}
paths:
  /pets:
    post: {operationId: addPet, requestBody: {content: *pet}, responses: {"201": {description: made, content: *pet}}}
  /pets/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
    get: {operationId: getPet, responses: {"200": {description: found, content: *pet}}}
    delete: {operationId: deletePet, responses: {"204": {description: gone}}}
`}
	f := startFleet(t, s)
	a, b := f.a.in("a").connect(t, modern), f.a.in("b").connect(t, modern)
	add := func(c *client, name string) (arguments string) {
		made := toolValue(t, c.tool("addPet", `{"name":"`+name+`"}`).wantResult(t, `{}`).Result)
		return string(toJSON(map[string]any{"id": made.(map[string]any)["id"]}))
	}
	pet := add(a, "Ada")
	wantEqual(t, "the first id in another sandbox", add(b, "Bob"), pet)
	a.via(f.b.in("a")).tool("getPet", pet).wantResult(t, `{"structuredContent":{"name":"Ada"}}`)
	a.tool("deletePet", pet).wantResult(t, `{}`)
	a.tool("getPet", pet).wantToolError(t, "404")
	b.tool("getPet", pet).wantResult(t, `{"structuredContent":{"name":"Bob"}}`)
	f.b.operator(t).put("b", `{}`)
	wantNoText(t, string(b.tool("getPet", pet).Result), "Bob")
}
