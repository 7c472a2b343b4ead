package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"mcpproxy/internal/publicdata"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// sentByServer names the definition of each request and notification that the proxy sends.
var sentByServer = map[string]string{
	"elicitation/create":                       "ElicitRequest",
	"sampling/createMessage":                   "CreateMessageRequest",
	"roots/list":                               "ListRootsRequest",
	"notifications/cancelled":                  "CancelledNotification",
	"notifications/progress":                   "ProgressNotification",
	"notifications/message":                    "LoggingMessageNotification",
	"notifications/tools/list_changed":         "ToolListChangedNotification",
	"notifications/prompts/list_changed":       "PromptListChangedNotification",
	"notifications/resources/list_changed":     "ResourceListChangedNotification",
	"notifications/resources/updated":          "ResourceUpdatedNotification",
	"notifications/subscriptions/acknowledged": "SubscriptionsAcknowledgedNotification",
	"acme/note":                                "JSONRPCNotification",
}

// wireCheck is a client that holds all it hears to the schema of its revision.
type wireCheck struct {
	*client
	compiler    *jsonschema.Compiler
	definitions string
	seen        map[string]bool
}

func newWireCheck(t *testing.T, revision era) *wireCheck {
	text := readFile(t, publicdata.Glob(t, "mcp-schema/"+string(revision)+".json")[0])
	w := &wireCheck{compiler: jsonschema.NewCompiler(), definitions: "mcp.json#/definitions/", seen: map[string]bool{}}
	must(t, w.compiler.AddResource("mcp.json", decode([]byte(text))))
	if strings.Contains(text, `"$defs"`) {
		w.definitions = "mcp.json#/$defs/"
	}
	return w
}

func (w *wireCheck) fits(definition string, data []byte) {
	w.t.Helper()
	schema, err := w.compiler.Compile(w.definitions + definition)
	must(w.t, err)
	if err := schema.Validate(decode(data)); err != nil {
		w.t.Errorf("%s: %v", data, err)
	}
}

func (w *wireCheck) checkMessage(m message) message {
	w.t.Helper()
	w.fits("JSONRPCMessage", m.raw)
	if m.Method != "" {
		w.seen[m.Method] = true
		w.fits(sentByServer[m.Method], m.raw)
	}
	return m
}

// exchange makes a call, answers its questions, and gives the response.
func (w *wireCheck) exchange(method, params string) reply {
	w.t.Helper()
	answers := map[string]string{"roots/list": oneRoot, "sampling/createMessage": sampledText, "elicitation/create": `{"action":"decline"}`}
	call := w.start(method, params)
	m := w.checkMessage(call.next(w.t))
	for ; m.Method != ""; m = w.checkMessage(call.next(w.t)) {
		if m.ID != nil {
			w.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, answers[m.Method]))
		}
	}
	return reply{message: m}
}

// result checks a call's result, and gives it as text.
func (w *wireCheck) result(definition, method, params string) string {
	w.t.Helper()
	result := w.exchange(method, params).wantResult(w.t, `{}`).Result
	var pending pendingCall
	must(w.t, json.Unmarshal(result, &pending))
	for _, question := range pending.InputRequests {
		definition, w.seen[question.Method] = "InputRequiredResult", true
	}
	w.fits(definition, result)
	return string(result)
}

// since checks that text has the parts from one revision on, and not before. The schemas allow unknown fields.
func (w *wireCheck) since(first era, text string, parts ...string) {
	w.t.Helper()
	if w.era >= first {
		wantText(w.t, text, parts...)
	} else {
		wantNoText(w.t, text, parts...)
	}
}

func TestMessagesFitTheSpecification(t *testing.T) {
	t.Parallel()
	for _, revision := range []era{"2024-11-05", batchRevision, "2025-06-18", legacy, modern} {
		t.Run(string(revision), func(t *testing.T) {
			t.Parallel()
			w := newWireCheck(t, revision)
			p := startProxy(t, setup{
				Config: example(t, "conformance.yaml"), Files: map[string]string{"newest.yaml": readFile(t, "testdata/newest.yaml")},
				Args: []string{"-c", configName, "-c", "newest.yaml"},
			})
			w.client = p.dial(t, revision)
			w.Capabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`
			w.opening()
			w.lists()
			w.calls()
			w.failures()
			w.streams(p)

			unheard := maps.Clone(sentByServer)
			maps.DeleteFunc(unheard, func(method, _ string) bool { return w.seen[method] })
			lacks := []string{"notifications/subscriptions/acknowledged"}
			if revision == modern {
				lacks = []string{"notifications/cancelled"}
			} else if revision < "2025-06-18" {
				lacks = append([]string{"elicitation/create"}, lacks...)
			}
			wantEqual(t, "what was never sent", fmt.Sprint(slices.Sorted(maps.Keys(unheard))), fmt.Sprint(lacks))
		})
	}
}

func (w *wireCheck) opening() {
	if w.era == modern {
		w.result("DiscoverResult", "server/discover", "")
		return
	}
	opened := w.checkMessage(w.initialize().message).Result
	w.fits("InitializeResult", opened)
	w.since(batchRevision, string(opened), `"completions"`)
	w.result("EmptyResult", "ping", "")
	w.result("EmptyResult", "logging/setLevel", `{"level":"info"}`)
	w.result("EmptyResult", "resources/subscribe", `{"uri":"test://static-text"}`)
	w.result("EmptyResult", "resources/unsubscribe", `{"uri":"test://static-binary"}`)
	if w.era == batchRevision {
		_, body := w.postBatch(w.encode("1", "ping", ""), w.encode("2", "acme/absent", ""))
		w.fits("JSONRPCBatchResponse", body)
	}
}

func (w *wireCheck) lists() {
	tools := w.result("ListToolsResult", "tools/list", "")
	w.since(batchRevision, tools, "readOnlyHint")
	w.since("2025-06-18", tools, "outputSchema")
	resources := w.result("ListResourcesResult", "resources/list", "")
	w.since("2025-06-18", resources, "lastModified")
	for _, list := range []string{tools, resources, w.result("ListPromptsResult", "prompts/list", ""),
		w.result("ListResourceTemplatesResult", "resources/templates/list", "")} {
		w.since("2025-06-18", list, `"title"`, "com.example/tag")
		w.since(legacy, list, `"icons"`)
		w.since(modern, list, `"ttlMs"`, `"cacheScope"`, `"resultType"`)
	}
}

func (w *wireCheck) calls() {
	meta := `"progressToken":7`
	if w.era == modern {
		meta += `,"io.modelcontextprotocol/logLevel":"info"`
	}
	tool := func(name string) string {
		return w.result("CallToolResult", "tools/call", fmt.Sprintf(`{"_meta":{%s},"name":%q}`, meta, name))
	}
	w.since(batchRevision, tool("test_audio_content"), `"type":"audio"`)
	w.since("2025-06-18", tool("link"), "resource_link")
	w.since("2025-06-18", tool("described"), "structuredContent")
	for _, name := range []string{"list", "visit", "test_multiple_content_types", "test_error_handling", "test_sampling",
		"test_tool_with_logging", "test_input_required_result_list_roots"} {
		tool(name)
	}
	if w.era >= "2025-06-18" {
		tool("test_elicitation_sep1034_defaults")
		tool("test_elicitation_sep1330_enums")
	}
	for _, name := range []string{"sound", "test_simple_prompt", "test_prompt_with_image"} {
		w.result("GetPromptResult", "prompts/get", `{"name":"`+name+`"}`)
	}
	for _, uri := range []string{"static-text", "static-binary", "template/1/data"} {
		w.result("ReadResourceResult", "resources/read", `{"uri":"test://`+uri+`"}`)
	}
	w.result("CompleteResult", "completion/complete", `{"ref":{"type":"ref/prompt","name":"test_prompt_with_arguments"},"argument":{"name":"arg1","value":"p"}}`)
	w.result("Result", "acme/status", "")
}

func (w *wireCheck) failures() {
	w.exchange("acme/absent", "").wantError(w.t, -32601)
	w.exchange("prompts/get", `{"name":"test_prompt_with_arguments"}`).wantError(w.t, -32602)
	absent := w.exchange("resources/read", `{"uri":"test://absent"}`)
	if w.era != modern {
		absent.wantError(w.t, -32002)
		return
	}
	absent.wantError(w.t, -32602)
	w.fits("HeaderMismatchError", w.exchange("tools/call", toolParams("test_custom_header", `{"region":"eu"}`)).raw)
	w.Capabilities = ""
	w.fits("MissingRequiredClientCapabilityError", w.exchange("tools/call", toolParams("test_missing_capability", `{}`)).raw)
	w.Header.Set("Mcp-Protocol-Version", "2999-01-01")
	w.fits("UnsupportedProtocolVersionError", w.send(strings.Replace(w.encode("1", "tools/list", ""), string(modern), "2999-01-01", 1)).next(w.t).raw)
	w.Header.Del("Mcp-Protocol-Version")
}

// streams checks change notices, and what a shutdown sends to a listener or a client that owes an answer.
func (w *wireCheck) streams(p *proxy) {
	var notices, open stream
	if w.era == modern {
		notices = w.start("subscriptions/listen", `{"notifications":{"toolsListChanged":true,"promptsListChanged":true,
			"resourcesListChanged":true,"resourceSubscriptions":["test://static-text"]}}`)
		open = notices
	} else {
		notices, open = w.listen(""), w.start("tools/call", toolParams("test_input_required_result_list_roots", `{}`))
	}
	w.checkMessage(open.next(w.t))
	w.tool("announce", `{}`)
	for range 4 {
		w.checkMessage(notices.next(w.t))
	}
	needUnix(w.t)
	p.terminate()
	last := w.checkMessage(open.next(w.t))
	if w.era == modern {
		w.fits("SubscriptionsListenResult", last.Result)
	}
}
