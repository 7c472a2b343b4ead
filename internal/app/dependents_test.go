package app

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// dependents has pairs of a cached tool and one that asks. The words in capitals are there to be edited.
const dependents = `
-- mcpproxy.yaml --
use: [{pack: ./pack.yaml, with: {word: WITH}}]
data: {read: DATA, unread: UNREAD}
flows:
  inner: {respond: "INNER ${{ data.read }}"}
  outer: {call: inner}
  hook: {respond: HOOK}
  unused: {respond: UNUSED}
rules:
  - {match: {name: ["ruled_*", "flow_cache"]}, except: {name: flow_cache}, before: [{let: {a: RULE}}, {call: hook}]}
  - {match: {name: confirmed_ask}, confirm: MESSAGE}
x-ask: &ask {ask: {confirm: {method: elicitation/create, params: {message: Sure, requestedSchema: {type: object, properties: {}}}}}}
tools:
  plain_cache: {cache: 1h, respond: "${{ uuid() }}"}
  plain_ask: {steps: [*ask], respond: done}
  flow_cache: {cache: 1h, steps: [{call: outer}], respond: "${{ uuid() }}"}
  flow_ask: {steps: [*ask, {call: outer}], respond: done}
  ruled_cache: {cache: 1h, respond: "${{ uuid() }}"}
  ruled_ask: {steps: [*ask], respond: done}
  confirmed_ask: {respond: done}
  caller_ask: {call: {tool: confirmed_ask}}
-- pack.yaml --
pack: {params: {word: string}}
flows:
  own: {respond: 'PACKFLOW ${{ with.word }} ${{ file("page.txt") }} ${{ files("docs", "*")[0].content }}'}
tools:
  pack_cache: {cache: 1h, steps: [{call: own}], respond: "${{ uuid() }}"}
  pack_ask: {confirm: true, steps: [{call: own}], respond: done}
  packplain_cache: {cache: 1h, respond: "${{ uuid() }}"}
resources:
  doc://{name}:
    list: ["doc://a", "doc://b"]
    respond: '${{ params.name == "a" ? "ENTRY" : "same" }}'
-- page.txt --
PAGE
-- docs/a.md --
FOLDER
`

// writeDependents writes those files, with one text in place of another.
func (p *proxy) writeDependents(old, now string) {
	for _, f := range txtar.Parse([]byte(strings.Replace(dependents, old, now, 1))).Files {
		path := filepath.Join(filepath.Dir(p.path), f.Name)
		must(p.t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(p.t, os.WriteFile(p.path+".new", f.Data, 0o600))
		must(p.t, os.Rename(p.path+".new", path))
	}
}

// edit is writeDependents, and a reload that must succeed.
func (p *proxy) edit(old, now string) {
	p.writeDependents(old, now)
	must(p.t, p.Reload(p.t.Context()))
	if status := p.ReloadStatus(); !status.OK {
		p.t.Fatalf("the reload failed: %+v", status)
	}
}

// callTool gives a tool's result, or its error, or the state of its question. With a state, it accepts.
func (p *proxy) callTool(name, state string) string {
	table := p.Table()
	defer table.Release()
	req := table.Request(protocol.Tool, name, nil)
	req.Client.Capabilities = protocol.Raw(`{"elicitation":{}}`)
	if state != "" {
		req.Params = req.Params.WithText(protocol.ParamState, state).With(protocol.ParamAnswers, protocol.Raw(`{"confirm":{"action":"accept","content":{}}}`))
	}
	switch result, problem := table.Serve(p.t.Context(), req); {
	case problem != nil:
		return problem.Message
	case result.Pending != nil:
		return result.Pending.State
	default:
		return string(result.Fields.Raw())
	}
}

func TestAnEditEndsJustWhatDependsOnIt(t *testing.T) {
	tools := strings.Fields("plain_cache plain_ask flow_cache flow_ask ruled_cache ruled_ask confirmed_ask caller_ask pack_cache pack_ask packplain_cache")
	for _, c := range [][3]string{
		{"INNER", "inner", "flow_cache flow_ask"},
		{"DATA", "data", "flow_cache flow_ask"},
		{"UNREAD", "unread", ""},
		{"UNUSED", "unused", ""},
		{"flows:", "# moves every line down\nflows:", ""},
		{"RULE", "rule", "ruled_cache ruled_ask"},
		{"HOOK", "hook", "ruled_cache ruled_ask"},
		{"except: {name: flow_cache}", "except: {name: other}", "flow_cache"},
		{"MESSAGE", "message", "confirmed_ask caller_ask"},
		{"WITH", "with", "pack_cache pack_ask"},
		{"PACKFLOW", "packflow", "pack_cache pack_ask"},
		{"PAGE", "page", "pack_cache pack_ask"},
		{"FOLDER", "folder", "pack_cache pack_ask"},
	} {
		t.Run(c[0], func(t *testing.T) {
			p := start(t, "tools: {}", 0)
			p.edit("", "")
			before := map[string]string{}
			for _, name := range tools {
				before[name] = p.callTool(name, "")
			}
			p.edit(c[0], c[1])
			var ended []string
			for _, name := range tools {
				if strings.HasSuffix(name, "_cache") {
					if p.callTool(name, "") != before[name] {
						ended = append(ended, name)
					}
				} else if got := p.callTool(name, before[name]); strings.Contains(got, "earlier version of this route") {
					ended = append(ended, name)
				} else if !strings.Contains(got, `"done"`) {
					t.Errorf("%s gave %s", name, got)
				}
			}
			if !slices.Equal(ended, strings.Fields(c[2])) {
				t.Errorf("it ended %q, want %q", ended, c[2])
			}
		})
	}
}

func TestTheLastGoodConfigOutlivesABadFlowRuleOrPack(t *testing.T) {
	p := start(t, "tools: {}", 0)
	p.edit("", "")
	cached := p.callTool("pack_cache", "")
	for _, c := range [][2]string{
		{"outer: {call: inner}", "outer: {call: outer}"},
		{"name: confirmed_ask", "name: nothing"},
		{`file("page.txt")`, `file("../page.txt")`},
		{"word: WITH", "word: [1]"},
	} {
		p.writeDependents(c[0], c[1])
		must(t, p.Reload(t.Context()))
		if got := p.callTool("pack_cache", ""); p.ReloadStatus().OK || got != cached {
			t.Errorf("after %s: got %s, want a failed reload and %s", c[1], got, cached)
		}
	}
}

func TestOnlyAChangedEntryIsUpdated(t *testing.T) {
	p := start(t, "tools: {}", 0)
	p.edit("", "")
	old := p.Table()
	defer old.Release()
	p.edit("ENTRY", "entry")
	now := p.Table()
	defer now.Release()
	for address, want := range map[string]bool{"doc://a": true, "doc://b": false} {
		if got := now.Differs(old.Table, routes.Change{Method: protocol.NoteResourceUpdated, URI: address}); got != want {
			t.Errorf("%s: updated = %t, want %t", address, got, want)
		}
	}
}
