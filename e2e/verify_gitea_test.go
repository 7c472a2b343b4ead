//go:build unix

package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// verifiedGitea has tools that are found by search, and results that are cut into parts.
const verifiedGitea = giteaForAModel + `  - max_result: 4KiB
tools:
  find_repos:
    annotations: {readOnlyHint: true}
    params: {q: string}
    http: {upstream: git, path: /repos/search, query: {q: "${{ params.q }}"}}
`

// rewritingServer passes requests on, and has edit change each object in the JSON of the replies.
func rewritingServer(t *testing.T, backend string, edit func(map[string]any)) string {
	target, err := url.Parse(backend)
	must(t, err)
	var walk func(any)
	walk = func(v any) {
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				walk(item)
			}
		case map[string]any:
			edit(v)
			for _, field := range v {
				walk(field)
			}
		}
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(r *http.Response) error {
			body, err := io.ReadAll(r.Body)
			if strings.Contains(r.Header.Get("Content-Type"), "json") {
				v := decode(body)
				walk(v)
				body = toJSON(v)
			}
			_ = r.Body.Close()
			r.Header.Del("Content-Length")
			r.Body = io.NopCloser(bytes.NewReader(body))
			return err
		},
	})
	t.Cleanup(server.Close)
	return server.URL
}

func TestVerifyAgainstGitea(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	const site = "/api/v1/repos/acme/site"
	create := func(path, body string) { g.request(t, "POST", path, body, http.StatusCreated) }
	create("/api/v1/orgs", `{"username":"acme"}`)
	create("/api/v1/orgs/acme/repos", `{"name":"site","auto_init":true,"readme":"Default"}`)
	create(site+"/labels", `{"name":"bug","color":"#ff0000"}`)
	create(site+"/milestones", `{"title":"v1"}`)
	create(site+"/issues", `{"title":"First","labels":[1],"milestone":1,"assignees":["operator"]}`)
	create(site+"/issues", `{"title":"Second"}`)
	create(site+"/issues/1/comments", `{"body":"{\"looks\":\"like JSON\"}"}`)

	dir := folder(t.TempDir())
	document := g.request(t, "GET", "/swagger.v1.json", "", http.StatusOK)
	dir.write(t, "swagger.json", string(document))
	live := func(url string) setup {
		return setup{Dir: dir, Config: verifiedGitea, Env: []string{"GITEA_URL=" + url, "GITEA_TOKEN=" + g.token}}
	}
	recordCalls(t, live(g.url), func(c *client) {
		for _, name := range []string{"repoGet", "issueListIssues", "issueListLabels", "issueGetMilestonesList", "repoListBranches", "repoGetAllCommits", "repoGetContentsList", "repoListTopics", "repoGetLanguages", "repoListReleases"} {
			wantNoText(t, string(c.tool(name, `{"owner":"acme","repo":"site"}`).wantResult(t, `{}`).Result), "isError")
		}
		for _, index := range []int{1, 2, 3} { // the last is an error
			for _, name := range []string{"issueGetIssue", "issueGetComments", "issueGetCommentsAndTimeline"} {
				c.tool(name, fmt.Sprintf(`{"owner":"acme","repo":"site","index":%d}`, index)).wantResult(t, `{}`)
			}
		}
		c.tool("find_repos", `{"q":"site"}`).wantResult(t, `{"structuredContent":{"ok":true}}`)
		c.tool("userGetCurrent", `{}`).wantResult(t, `{"structuredContent":{"login":"operator"}}`)
		c.tool("issueCreateLabel", `{"owner":"acme","repo":"site","name":"once","color":"#00ff00"}`).wantResult(t, `{"structuredContent":{"name":"once"}}`)
	})

	// People go on using the service.
	g.request(t, "PATCH", site, `{"description":"Changed","website":"https://example.com"}`, http.StatusOK)
	g.request(t, "PUT", site+"/topics", `{"topics":["web"]}`, http.StatusNoContent)
	g.request(t, "PATCH", site+"/issues/1", `{"title":"Renamed","milestone":0,"assignees":[]}`, http.StatusCreated)
	g.request(t, "DELETE", site+"/issues/1/labels", "", http.StatusNoContent)
	g.request(t, "PATCH", site+"/issues/2", `{"state":"closed","due_date":"2030-01-01T00:00:00Z"}`, http.StatusCreated)
	create(site+"/issues", `{"title":"Third","body":"New"}`)
	create(site+"/issues/2/comments", `{"body":"Done"}`)
	create(site+"/contents/src/main.go", fmt.Sprintf(`{"content":%q}`, base64.StdEncoding.EncodeToString([]byte("package main\n"))))
	create(site+"/branches", `{"new_branch_name":"next"}`)
	create(site+"/releases", `{"tag_name":"v1"}`)
	create("/api/v1/orgs/acme/repos", `{"name":"site-two"}`)

	verify := func(s setup, args ...string) runResult {
		return runCLI(t, s, append([]string{"verify", recordingName}, args...)...)
	}
	quiet := verify(live(g.url)).wantExit(t, 0)
	wantEqual(t, "what is printed while only values change", quiet.Stdout, "")
	wantText(t, quiet.Stderr, "21 made, 1 skipped", "0 drift, 0 unchecked", "skipped: 1 not marked read-only")
	wantEqual(t, "labels named once", strings.Count(string(g.request(t, "GET", site+"/labels", "", http.StatusOK)), `"name":"once"`), 1)

	replace := func(key string, value any) func(map[string]any) {
		return func(object map[string]any) {
			if _, has := object[key]; has {
				object[key] = value
			}
		}
	}
	for _, c := range []struct {
		edit func(map[string]any)
		want []string
	}{
		{func(object map[string]any) { delete(object, "login") }, []string{`tool "repoGet": owner.login: is removed`, `tool "issueListIssues": result[].user.login: is removed`}},
		{replace("number", "7"), []string{`tool "issueGetIssue": number: was number, and is now string`}},
		{replace("default_branch", nil), []string{`tool "find_repos": data[].default_branch: was string, and is now null`, `tool "repoGet": default_branch: was string, and is now null`}},
	} {
		wantText(t, verify(live(rewritingServer(t, g.url, c.edit))).wantExit(t, 1).Stdout, c.want...)
	}

	// One tool gains a required argument from the service's document, and one from the config.
	parameters := regexp.MustCompile(`"operationId":\s*"repoGet",\s*"parameters":\s*\[`)
	dir.write(t, "swagger.json", parameters.ReplaceAllString(string(document), `$0{"name":"region","in":"query","type":"string","required":true},`))
	dir.write(t, "layer.yaml", "tools: {find_repos: {params: {q: string, team: string}}}")
	wantText(t, verify(live(g.url), "-c", configName, "-c", "layer.yaml").wantExit(t, 1).Stdout,
		`drift: tool "repoGet": params: region: is now required`, `drift: tool "find_repos": params: team: is now required`)
}
