package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

func TestWhatAServerSaysOfItself(t *testing.T) {
	t.Parallel()
	upstream := "upstreams:\n" + weatherChild(t, "up", `{tools: ["*"], extensions: ["*"], methods: [acme/done]}`)
	p := startProxy(t, setup{Config: upstream})
	p.connect(t, modern).awaitTool("later")
	const about = `"instructions":"Log in first.","capabilities":{"experimental":{"acme/beta":{"on":true}}}`
	p.dial(t, legacy).hello().wantResult(t, `{`+about+`,"serverInfo":{"title":"Weather"}}`)
	p.connect(t, modern).call("server/discover", "").wantResult(t, `{`+about+`}`)

	user, other := p.connect(t, legacy), p.connect(t, legacy)
	user.call("logging/setLevel", `{"level":"error"}`)
	user.tool("greet", "{}") // so that what the server announces at its start is over
	heard, notHeard := user.listen(""), other.listen("")
	user.tool("later", "{}").wantResult(t, saying("started"))
	wantJSON(t, toJSON(heard.next(t)), `{"method":"notifications/message","params":{"data":"finished"}}`)
	wantJSON(t, toJSON(heard.next(t)), `{"method":"acme/done","params":{"n":1}}`)
	other.endSession()
	notHeard.wantSilence(t)

	own := startProxy(t, setup{Config: upstream + "server: {title: Mine, instructions: Ask me.}"})
	own.connect(t, modern).awaitTool("later")
	own.dial(t, legacy).hello().wantResult(t, `{"instructions":"Ask me.","serverInfo":{"title":"Mine"}}`)
}

func TestUpstreamTTL(t *testing.T) {
	t.Parallel()
	far := startScripted(t, map[string]string{
		"tools/list":     `{"tools":[{"name":"a","inputSchema":{"type":"object"}}],"ttlMs":60000}`,
		"resources/read": `{"contents":[{"uri":"x://a","text":"a"}],"ttlMs":5000,"cacheScope":"public"}`,
	})
	c := startProxy(t, setup{Config: exposingMCP("url: " + far)}).connect(t, modern)
	c.awaitTool("a")
	c.call("tools/list", "").wantResult(t, `{"ttlMs":60000,"cacheScope":"private"}`)
	c.call("resources/read", `{"uri":"x://a"}`).wantResult(t, `{"ttlMs":5000,"cacheScope":"private"}`)
}

// startScripted starts a modern server with one result for each method, or for a method followed by a cursor.
func startScripted(t *testing.T, results map[string]string) (url string) {
	results["server/discover"] = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"resources":{}}}`
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Cursor string }
		}
		_ = json.NewDecoder(r.Body).Decode(&request) // a bad one has no method
		outcome := `"error":{"code":-32601,"message":"Method not found"}`
		if result, ok := results[request.Method+request.Params.Cursor]; ok {
			outcome = `"result":` + result
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, outcome)
	}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestLinkIsReadFromItsUpstream(t *testing.T) {
	t.Parallel()
	linking := func(name string) string {
		return startScripted(t, map[string]string{
			"tools/list":     fmt.Sprintf(`{"tools":[{"name":%q,"inputSchema":{"type":"object"}}]}`, name),
			"tools/call":     `{"content":[{"type":"resource_link","uri":"tmp://report","name":"r"},{"type":"resource_link","uri":"tmp://secret","name":"s"}]}`,
			"resources/read": fmt.Sprintf(`{"contents":[{"uri":"tmp://report","text":%q}]}`, name),
		})
	}
	p := startProxy(t, setup{Config: fmt.Sprintf(`upstreams:
  a: {type: mcp, url: %q, expose: {tools: ["*"], resources: ["*"]}}
  b: {type: mcp, url: %q, expose: {tools: ["*"], resources: ["*"], exclude: ["tmp://secret"]}}`, linking("one"), linking("two"))})
	c, other := p.connect(t, legacy), p.connect(t, legacy)
	c.awaitTool("one")
	c.awaitTool("two")
	c.tool("two", "{}")
	c.wantResource("tmp://report", "two")
	c.call("resources/read", `{"uri":"tmp://secret"}`).wantError(t, -32002)
	other.call("resources/read", `{"uri":"tmp://report"}`).wantError(t, -32002)
	other.tool("one", "{}")
	other.wantResource("tmp://report", "one")
	c.wantResource("tmp://report", "two")
}

func TestSkillsOfTwoUpstreams(t *testing.T) {
	t.Parallel()
	serving := func(name string) string {
		files := map[string]string{"skills/" + name + "/SKILL.md": "---\nname: " + name + "\ndescription: A skill.\n---\n"}
		for _, file := range []string{"notes", "excluded", "guarded"} {
			files["skills/"+name+"/"+file+".md"] = name
		}
		return startProxy(t, setup{Config: "use: [{pack: skills, with: {dir: skills}}]", Files: files}).URL
	}
	p := startProxy(t, setup{Config: fmt.Sprintf(`upstreams:
  a: {type: mcp, url: %q, expose: all}
  b: {type: mcp, url: %q, expose: {resources: ["*"], methods: ["*"], extensions: ["*"], exclude: ["*/excluded.md"]}}
rules: [{match: {name: "*/guarded.md"}, allow: false}]`, serving("one"), serving("two"))})
	eachEra(t, func(t *testing.T, e era) {
		c := p.connect(t, e)
		waitUntil(t, "both catalogues", func() bool { return strings.Count(string(c.call("resources/list", "").Result), "SKILL.md") == 2 })
		c.call("skills/list", "").wantResult(t, `{"skills":[{"uri":"skill://one/SKILL.md"},{"uri":"skill://two/SKILL.md"}]}`)
		c.call("skills/get", `{"uri":"skill://two/SKILL.md"}`).wantResult(t, `{"skill":{"frontmatter":{"name":"two"}}}`)
		c.call("skills/get", `{"uri":"skill://three/SKILL.md"}`).wantError(t, -32602, "No skill")
		c.wantResource("skill://two/notes.md", "two")
		c.call("resources/directory/read", `{"uri":"skill://two"}`).wantResult(t, `{"resources":[{"uri":"skill://two/SKILL.md"},{"uri":"skill://two/notes.md"}]}`)
	})
}

func TestMergedListPages(t *testing.T) {
	t.Parallel()
	a := startScripted(t, map[string]string{"jobs/list": `{"jobs":[{"uri":"j:1","of":"a"}]}`})
	b := startScripted(t, map[string]string{
		"jobs/list": `{"jobs":[{"uri":"j:1"},{"uri":"j:2"}],"nextCursor":"+"}`, "jobs/list+": `{"jobs":[{"uri":"j:3"}]}`, "jobs/count": `{"n":3}`,
	})
	c := startProxy(t, setup{Config: fmt.Sprintf("upstreams: {a: {type: mcp, url: %q, expose: all}, b: {type: mcp, url: %q, expose: all}}", a, b)}).connect(t, modern)
	var page struct{ NextCursor string }
	must(t, json.Unmarshal(c.call("jobs/list", "").wantResult(t, `{"jobs":[{"uri":"j:1","of":"a"},{"uri":"j:2"}]}`).Result, &page))
	last := c.call("jobs/list", fmt.Sprintf(`{"cursor":%q}`, page.NextCursor)).wantResult(t, `{"jobs":[{"uri":"j:3"}]}`)
	wantNoText(t, string(last.Result), "nextCursor")
	c.call("jobs/list", `{"cursor":"bad"}`).wantError(t, -32602, "cursor")
	c.call("jobs/count", "").wantResult(t, `{"n":3}`)
}

func TestARefusedWriteGoesToNoOtherUpstream(t *testing.T) {
	t.Parallel()
	deleting := func() string { return startScripted(t, map[string]string{"docs/delete": `{"deleted":true}`}) }
	c := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams: {a: {type: mcp, url: %q, expose: all}, b: {type: mcp, url: %q, expose: all}}
rules: [{match: {upstream: a}, allow: "caller.id == 'admin'"}]`, deleting(), deleting())}).connect(t, modern)
	c.call("docs/delete", `{"uri":"doc://1"}`).wantError(t, 403)
}

func TestADirectoryIsGuardedWithNoSharedCatalogue(t *testing.T) {
	t.Parallel()
	far, err := url.Parse(startScripted(t, map[string]string{"resources/directory/read": `{"resources":[{"uri":"file:///pub/a"},{"uri":"file:///secret/b"}]}`}))
	must(t, err)
	guarded := serveREST(t, map[string]http.HandlerFunc{"/": func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(far).ServeHTTP(w, r)
	}})
	c := startProxy(t, setup{Config: fmt.Sprintf(`upstreams:
  far:
    type: mcp
    url: %q
    auth: {bearer: {per_caller: {anonymous: a-token-for-everyone}}}
    expose: {methods: ["resources/directory/*"], resources: ["file:///pub*"]}`, guarded)}).connect(t, modern)
	c.call("resources/directory/read", `{"uri":"file:///secret"}`).wantError(t, -32602, "not found")
	c.call("resources/directory/read", `{"uri":"file:///pub"}`).wantResult(t, `{"resources":[{"uri":"file:///pub/a"}]}`)
}
