package postman_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// request gives one to a.example.com. Its body is JSON if it starts with a brace, and otherwise a body's keys.
func request(method, path, body string) string {
	if strings.HasPrefix(body, "{") {
		quoted, _ := json.Marshal(body)
		body = `"mode": "raw", "raw": ` + string(quoted)
	}
	return fmt.Sprintf(`{"method": %q, "url": "https://a.example.com%s", "body": {%s}}`, method, path, body)
}

func TestWritesNeverActOnSampleData(t *testing.T) {
	const variables = `{"key": "id", "value": "x7"}, {"key": "file", "value": "a/b"}, {"key": "version", "value": "1.2"},
		{"key": "words", "value": "a+b"}, {"key": "prefix", "value": "api/v1"}, {"key": "both", "value": "{{id}}-1"}`
	const id = "id: {type: string, examples: [x7]}"
	for name, c := range map[string]struct{ request, want string }{
		"path":          {request("DELETE", "/x/{{id}}", ""), id},
		"path variable": {`{"method": "DELETE", "url": {"raw": "a.example.com/:n", "variable": [{"key": "n", "value": "{{id}}"}]}}`, id},
		"compound":      {request("DELETE", "/x/{{both}}", ""), id},
		"slash":         {request("DELETE", "/files/{{file}}/lock", ""), "path: /files/${{ segments(params.file) }}/lock"},
		"version":       {request("DELETE", "/packages/{{version}}", ""), `version: {type: string, examples: ["1.2"]}`},
		"base path":     {request("DELETE", "/{{prefix}}/{{version}}/x", ""), "path: /api/v1/1.2/x"},
		"query":         {request("POST", "/x?a={{id}}", ""), id},
		"escaped query": {request("POST", "/x?a={{words}}", ""), "words: {type: string, examples: [a b]}"},
		"saved query":   {request("DELETE", "/x?id=x7", ""), id},
		"JSON":          {request("PUT", "/x", `{"a": "{{id}}", "b": 1}`), id},
		"form":          {request("POST", "/x", `"mode": "urlencoded", "urlencoded": [{"key": "a", "value": "{{id}}"}]`), id},
		"mutation":      {request("POST", "/x", `"mode": "graphql", "graphql": {"query": "mutation { drop(id: \"{{id}}\") }"}`), "examples: [x7]}"},
	} {
		t.Run(name, func(t *testing.T) {
			config, _ := imported(t, collection(t, variables, c.request), "")
			contains(t, config, c.want)
			lacks(t, config, "default")
		})
	}
}

func TestVariablesThatAScriptSetsAreRequired(t *testing.T) {
	config, _ := imported(t, write(t, "c.json", `{"info": {},
		"variable": [{"key": "base", "value": "https://a.example.com"}, {"key": "a", "value": "p"}, {"key": "b", "value": "q"}, {"key": "c", "value": "r"}],
		"item": [{"name": "read", "request": {"url": "{{base}}/{{a}}/{{c}}", "header": "X-B: {{b}}"}}, {"name": "folder", "item": [], "event": [{"script": {"exec":
			["pm.collectionVariables.set('a', 1); pm.environment.set('base', pm.variables.get('c'))", "postman.setGlobalVariable(", " \"b\", 2)"]}}]}]}`), "")
	contains(t, config, "url: https://a.example.com\n", "a: {type: string, examples: [p]}", "b: {type: string, examples: [q]}", "c: {type: string, default: r}")
}

func TestLoneFieldIsRequired(t *testing.T) {
	for body, want := range map[string]string{
		`{"state": "closed"}`:         "state: {type: string, examples: [closed]}",
		`{"state": "closed", "a": 1}`: "state: {type: string, examples: [closed], optional: true}",
		`{"user": {"password": "x"}}`: "user_password: string",
		`"mode": "urlencoded", "urlencoded": [{"key": "state", "value": "closed"}, {"key": "a", "disabled": true}]`: "state: {type: string, examples: [closed]}",
	} {
		config, _ := imported(t, collection(t, "", request("PATCH", "/x", body)), "")
		contains(t, config, want)
	}
}

func TestQueryTakesTheTypeThatItSpells(t *testing.T) {
	config, _ := imported(t, collection(t, `{"key": "n", "value": "5"}`, request("GET", "/x?page=1&min=0.5&all=true&zip=0150&limit={{n}}", "")), "")
	contains(t, config, `page: {type: [string, integer], default: "1"}`, "min: {type: [string, number]", "all: {type: [string, boolean]",
		"zip: {type: string,", "n: {type: [string, integer]")
}

func TestBodyHasOnlyTheCollectionsOwnSecrets(t *testing.T) {
	const variables = `{"key": "giteaToken", "value": "HIDDEN4token"}, {"key": "adminPass", "value": "HIDDEN4admin"},
		{"key": "typed", "value": "HIDDEN4typed", "type": "secret"}, {"key": "hookKey", "value": "HIDDEN4hook"}`
	config, report := imported(t, collection(t, variables,
		request("POST", "/x", `{"password": "HIDDEN4bob", "auth_token": "HIDDEN4token", "pwd": 12345, "secret": "{{hookKey}}",
			"link": "https://u:HIDDEN/4@b.example.com", "a": "{{giteaToken}}", "b": {"c": "{{adminPass}}"}, "d": "{{typed}}"}`),
		request("POST", "/x", `"mode": "formdata", "formdata": [{"key": "client_secret", "value": "HIDDEN4form"}]`),
		`{"url": "https://a.example.com/y", "header": "X-Token: {{giteaToken}}"}`,
		`{"url": "https://a.example.com/z", "auth": {"type": "basic", "basic": {"username": "admin", "password": "{{adminPass}}"}}}`), "")
	lacks(t, config+report, "HIDDEN", "12345", "API_PASSWORD")
	contains(t, config, "password: {type: string, optional: true}", "auth_token: {type: string, optional: true}", "pwd: {type: number, optional: true}",
		"link: {type: string, optional: true}", "hookKey: string", "client_secret: string")
	contains(t, report, "API_GITEA_TOKEN: json.a of tool r0; headers.X-Token of tool r2\n", "API_TYPED: json.d of tool r0\n",
		"API_ADMIN_PASS: auth.basic.password of upstream api_basic; json.b.c of tool r0\n", "read the config before you share it")
}

func TestPasswordWithADelimiterIsHiddenWhole(t *testing.T) {
	const variables = `{"key": "base", "value": "https://ann:HIDDEN/REST@a.example.com"}, {"key": "pw", "value": "12/REST"}`
	for _, request := range []string{
		`"https://ann:HIDDEN/REST@a.example.com/x"`, `"ann:HIDDEN?a/REST#@a.example.com/x"`, `"{{base}}/x"`, `"https://ann:{{pw}}@a.example.com/x"`,
		`{"url": {"host": "ann", "port": "HIDDEN", "path": ["REST@a.example.com", "x"]}}`,
		`{"url": {"host": "a.example.com", "path": "x", "auth": {"user": "ann", "password": "12/REST"}}, "description": "See https://u:a/REST@b.example.com"}`,
	} {
		config, report := imported(t, collection(t, variables, request), "")
		contains(t, config, "://a.example.com\n", "path: /x}", "password: ${{ secrets.")
		lacks(t, config+report, "HIDDEN", "REST")
	}
	config, _ := imported(t, collection(t, "", `"http://a.example.com:81/users/ann@example.com"`), "")
	contains(t, config, "url: http://a.example.com:81\n", "path: /users/ann@example.com}")
}
