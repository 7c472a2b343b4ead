//go:build unix

package e2e

import (
	"net/http"
	"path/filepath"
	"testing"
)

func TestGiteaReplayedInAnotherOrder(t *testing.T) {
	t.Parallel()
	in := func(fields string) string { return `{"owner":"acme","repo":"site"` + fields + `}` }
	first, second := in(`,"index":1`), in(`,"index":2`)
	out := filepath.Join(t.TempDir(), "out.yaml")
	// Gitea and the proxy stop when this ends.
	recorded := false
	t.Run("record", func(t *testing.T) {
		g := startGitea(t)
		g.request(t, "POST", "/api/v1/orgs", `{"username":"acme"}`, http.StatusCreated)
		c := startProxy(t, setup{
			Args: []string{"--record", out}, Config: exposedGitea,
			Files: map[string]string{"swagger.json": string(g.request(t, "GET", "/swagger.v1.json", "", http.StatusOK))},
			Env:   []string{"GITEA_URL=" + g.url, "GITEA_TOKEN=" + g.token},
		}).connect(t, modern)
		for _, call := range [][2]string{
			{"repoGet", in("")}, {"createOrgRepo", `{"org":"acme","name":"site"}`}, {"repoGet", in("")},
			{"issueGetIssue", first}, {"issueGetIssue", second}, {"issueListIssues", in("")},
			{"issueCreateIssue", in(`,"title":"Login fails on Safari"`)},
			{"issueCreateIssue", in(`,"title":"Add a dark mode"`)},
			{"issueGetIssue", first}, {"issueGetIssue", second}, {"issueListIssues", in("")},
			{"issueEditIssue", in(`,"index":1,"state":"closed"`)}, {"issueGetIssue", first},
			{"issueDelete", second}, {"issueGetIssue", second},
			{"repoDelete", in("")}, {"repoGet", in("")},
		} {
			c.tool(call[0], call[1])
		}
		recorded = true
	})
	if !recorded {
		t.Skip("nothing was recorded")
	}

	text := readFile(t, out) + "\nreplay_fallback: nearest\n"
	checked := runCLI(t, setup{Config: text}, "check").wantExit(t, 0)
	wantNoText(t, checked.Stdout+checked.Stderr, "warning")
	c := startProxy(t, setup{Config: text}).connect(t, modern)
	c.tool("repoGet", in("")).wantToolError(t, "404")
	c.tool("repoGet", in("")).wantToolError(t, "404")
	c.tool("createOrgRepo", `{"org":"acme","name":"site"}`)
	c.tool("repoGet", in("")).wantResult(t, `{"structuredContent":{"full_name":"acme/site"}}`)

	c.tool("issueCreateIssue", in(`,"title":"Dark mode, please"`)).wantResult(t, `{"structuredContent":{"number":2}}`)
	c.tool("issueGetIssue", second).wantResult(t, `{"structuredContent":{"title":"Add a dark mode"}}`)
	c.tool("issueGetIssue", first).wantToolError(t, "404")
	c.tool("issueCreateIssue", in(`,"title":"Safari: login is broken"`))
	c.tool("issueDelete", second)
	c.tool("issueGetIssue", second).wantToolError(t, "404")
	for range 2 {
		c.tool("issueGetIssue", first).wantResult(t, `{"structuredContent":{"state":"open"}}`)
	}
	c.tool("issueEditIssue", in(`,"index":1,"state":"closed"`))
	c.tool("issueGetIssue", first).wantResult(t, `{"structuredContent":{"state":"closed"}}`)
	c.tool("repoGet", in("")).wantResult(t, `{"structuredContent":{"full_name":"acme/site"}}`)
	c.tool("repoDelete", in(""))
	c.tool("repoGet", in("")).wantToolError(t, "404")
}

func TestReplayedWritesStayInTheirSandbox(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{Config: `
recording: 1
methods:
  issues/get:
    replay:
      - {result: {is: missing}}
      - {only_after: [1], result: {is: open}, times: 2}
      - {after: [2], result: {is: closed}}
  issues/create: {replay: [{order: 1, result: {}}]}
  issues/close: {replay: [{order: 2, result: {}}]}
`})
	want := func(p *proxy, state string) {
		t.Helper()
		p.connect(t, modern).call("issues/get", "").wantResult(t, `{"is":"`+state+`"}`)
	}
	writer := f.a.in("one").connect(t, modern)
	writer.call("issues/close", "").wantResult(t, `{}`)
	want(f.b.in("one"), "missing")
	writer.call("issues/create", "").wantResult(t, `{}`)
	want(f.b.in("one"), "open")
	writer.call("issues/close", "").wantResult(t, `{}`)
	want(f.b.in("one"), "closed")
	want(f.b.in("two"), "missing")
	want(f.b, "missing")

	f.a.connect(t, modern).call("issues/create", "").wantResult(t, `{}`)
	want(f.b, "open")
	want(f.b.in("two"), "missing")
}
