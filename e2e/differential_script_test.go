package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// listed is a tool, prompt, resource or template, as far as the script needs it.
type listed struct {
	Name, URI, URITemplate string
	Arguments              []struct{ Name string }
	InputSchema            struct{ Properties map[string]json.RawMessage }
	Execution              struct{ TaskSupport string }
}

func (l listed) key() string { return cmp.Or(l.URITemplate, l.URI, l.Name) }

// run makes every call that the server's lists offer, and the rest of the protocol's requests.
func (r *transcriber) run() transcript {
	r.greet()
	r.subscribe(r.subject.watched)
	r.setLogLevel("debug")

	// A call may add to a list, so the lists are read until they offer nothing new.
	done := map[string]bool{}
	for pass, before := 1, -1; len(done) > before; pass++ {
		before = len(done)
		for _, kind := range []struct {
			method, field string
			use           func(listed)
		}{
			{"prompts/list", "prompts", r.usePrompt},
			{"resources/list", "resources", r.useResource},
			{"resources/templates/list", "resourceTemplates", r.useTemplate},
			{"tools/list", "tools", r.useTool},
		} {
			for _, entry := range r.list(kind.method, kind.field, pass) {
				if !done[kind.field+entry.key()] {
					done[kind.field+entry.key()] = true
					kind.use(entry)
				}
			}
		}
	}
	for _, name := range r.subject.always {
		if !done["tools"+name] {
			r.t.Errorf("the tool %s was never listed", name)
		}
	}

	r.setLogLevel("warning")
	for _, request := range slices.Concat(r.subject.requests, []string{
		`tools/call {"name":"unknown","arguments":{}}`,
		`tools/call {"arguments":{}}`,
		`tools/list {"cursor":"unknown"}`,
		`prompts/get {"name":"unknown"}`,
		`resources/read {"uri":"unknown://x"}`,
		`completion/complete {"ref":{"type":"ref/prompt","name":"unknown"},"argument":{"name":"a","value":""}}`,
		`logging/setLevel {"level":"unknown"}`,
		`acme/unknown`,
		`ping`,
	}) {
		method, params, _ := strings.Cut(request, " ")
		r.record(method, params)
	}
	if r.era == legacy && r.subject.watched != "" {
		r.record("resources/unsubscribe", fmt.Sprintf(`{"uri":%q}`, r.subject.watched))
	}
	return withoutEmpty(map[string]any(r.seen)).(map[string]any)
}

// greeting labels initialize or server/discover.
const greeting = "greeting"

// greet notes the server's identity at one place for both eras.
func (r *transcriber) greet() {
	if r.era == legacy {
		r.note(greeting, exchange{Result: r.initialize().Result})
		return
	}
	r.note(greeting, r.complete("server/discover", ""))
	result, _ := lookUp(r.seen[greeting], "result").(map[string]any)
	if meta, ok := result["_meta"].(map[string]any); ok {
		result["serverInfo"] = meta[serverInfoKey]
		delete(meta, serverInfoKey)
	}
}

const serverInfoKey = "io.modelcontextprotocol/serverInfo"

// lookUp gives the field at a path of keys, or nil.
func lookUp(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// list reads every page. It notes the entries by name, their order, the number of pages and the rest of the last one.
func (r *transcriber) list(method, field string, pass int) (entries []listed) {
	var whole struct {
		exchange
		Entries map[string]json.RawMessage `json:"entries"`
		Order   []string                   `json:"order"`
		Pages   int                        `json:"pages"`
	}
	whole.Entries = map[string]json.RawMessage{}
	for params := "{}"; params != ""; whole.Pages++ {
		whole.exchange, params = r.complete(method, params), ""
		if whole.Error != nil {
			continue
		}
		var page map[string]json.RawMessage
		var items []json.RawMessage
		must(r.t, json.Unmarshal(whole.Result, &page))
		must(r.t, json.Unmarshal(page[field], &items))
		for _, item := range items {
			var entry listed
			must(r.t, json.Unmarshal(item, &entry))
			entries, whole.Order, whole.Entries[entry.key()] = append(entries, entry), append(whole.Order, entry.key()), item
		}
		if cursor := page["nextCursor"]; cursor != nil {
			params = fmt.Sprintf(`{"cursor":%s}`, cursor)
		}
		delete(page, field)
		whole.Result = toJSON(page)
	}
	r.note(fmt.Sprint(method, " pass ", pass), whole)
	return entries
}

// inputs gives what the subject has for an entry. One that takes input must have some.
func (r *transcriber) inputs(entry listed, takesInput bool) []string {
	inputs := r.subject.inputs[entry.key()]
	if inputs == nil && takesInput {
		r.t.Fatalf("the test has no input for %s", entry.key())
	}
	if inputs == nil {
		return []string{"{}"}
	}
	return inputs
}

func (r *transcriber) useTool(tool listed) {
	properties := slices.Sorted(maps.Keys(tool.InputSchema.Properties))
	before := maps.Clone(r.heard)
	for i, arguments := range r.inputs(tool, len(properties) > 0) {
		r.callTool(tool, arguments)
		if i == 0 {
			r.await(before, r.subject.causes[tool.Name]...)
		}
	}
	if len(properties) > 0 {
		r.callTool(tool, fmt.Sprintf(`{%q:[["of the wrong type"]]}`, properties[0]))
	}
}

// callTool calls as a 2025-11-25 task if the tool requires that and the client can, and then notes the task's result.
func (r *transcriber) callTool(tool listed, arguments string) {
	params := toolParams(tool.Name, arguments)
	if r.era == modern || r.Capabilities == "" || tool.Execution.TaskSupport != "required" {
		r.record("tools/call", params)
		return
	}
	x := r.complete("tools/call", strings.TrimSuffix(params, "}")+`,"task":{}}`)
	var started struct{ Task struct{ TaskID string } }
	if json.Unmarshal(x.Result, &started) == nil && started.Task.TaskID != "" {
		x = r.complete("tasks/result", fmt.Sprintf(`{"taskId":%q}`, started.Task.TaskID))
	}
	r.note("tools/call "+params, x)
}

func (r *transcriber) usePrompt(prompt listed) {
	for _, arguments := range r.inputs(prompt, len(prompt.Arguments) > 0) {
		r.record("prompts/get", toolParams(prompt.Name, arguments))
	}
	r.record("prompts/get", fmt.Sprintf(`{"name":%q}`, prompt.Name))
	for _, argument := range prompt.Arguments {
		r.completeArgument(fmt.Sprintf(`{"type":"ref/prompt","name":%q}`, prompt.Name), argument.Name)
	}
}

func (r *transcriber) useResource(resource listed) {
	r.record("resources/read", fmt.Sprintf(`{"uri":%q}`, resource.URI))
}

func (r *transcriber) useTemplate(template listed) {
	for _, uri := range r.inputs(template, true) {
		r.useResource(listed{URI: uri})
	}
	_, variable, _ := strings.Cut(template.URITemplate, "{")
	variable, _, _ = strings.Cut(strings.TrimPrefix(variable, "+"), "}")
	r.completeArgument(fmt.Sprintf(`{"type":"ref/resource","uri":%q}`, template.URITemplate), variable)
}

func (r *transcriber) completeArgument(ref, name string) {
	for _, value := range []string{"", "1"} {
		r.record("completion/complete",
			fmt.Sprintf(`{"ref":%s,"argument":{"name":%q,"value":%q},"context":{"arguments":{"department":"Sales"}}}`, ref, name, value))
	}
}
