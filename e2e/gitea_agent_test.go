//go:build unix

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

const giteaForAModel = exposedGitea + `rules:
  - {search: true, max_result: 40KiB}
`

// agent knows no name of Gitea's operations. It finds them, and goes by what results say.
type agent struct {
	t *testing.T
	c *client
}

func (a agent) parts(tool, arguments string) []toolOutput {
	a.t.Helper()
	r := a.c.tool(tool, arguments)
	if bytes.Contains(r.Result, []byte(`"isError":true`)) {
		a.t.Fatalf("%s %.300s: %s", tool, arguments, r.Result)
	}
	return a.c.readParts(a.t, r, 40<<10)
}

// find gives a way to call the best match for a query that takes these arguments and needs no others.
func (a agent) find(query string, arguments map[string]any) func(arguments any) []toolOutput {
	a.t.Helper()
	var found struct {
		Tools []struct {
			Name        string
			Annotations struct{ ReadOnlyHint bool }
			InputSchema struct {
				Properties map[string]any
				Required   []string
			}
		}
	}
	must(a.t, json.Unmarshal(a.parts("search_tools", fmt.Sprintf(`{"query":%q}`, query))[0].StructuredContent, &found))
	for _, tool := range found.Tools {
		fits := true
		for name := range arguments {
			fits = fits && tool.InputSchema.Properties[name] != nil
		}
		for _, name := range tool.InputSchema.Required {
			fits = fits && arguments[name] != nil
		}
		if fits {
			through := map[bool]string{true: "call_read_tool", false: "call_tool"}[tool.Annotations.ReadOnlyHint]
			return func(arguments any) []toolOutput {
				return a.parts(through, string(toJSON(map[string]any{"name": tool.Name, "arguments": arguments})))
			}
		}
	}
	a.t.Fatalf("no match for %q takes %v: %s", query, arguments, toJSON(found))
	return nil
}

func (a agent) do(query string, arguments map[string]any) []toolOutput {
	a.t.Helper()
	return a.find(query, arguments)(arguments)
}

var nextPage = regexp.MustCompile(`Next page: call again with (\{.*\})`)

func TestAModelCanUseGitea(t *testing.T) {
	t.Parallel()
	if lines := strings.Count(giteaForAModel, "\n"); lines >= 20 {
		t.Errorf("the config has %d lines, want under 20", lines)
	}
	g := startGitea(t)
	p := startProxy(t, setup{
		Config: giteaForAModel, Env: []string{"GITEA_URL=" + g.url, "GITEA_TOKEN=" + g.token},
		Files: map[string]string{"swagger.json": string(g.request(t, "GET", "/swagger.v1.json", "", http.StatusOK))},
	})
	a := agent{t, p.connect(t, legacy)}
	if list := a.c.call("tools/list", `{}`); len(list.Result) > 4096 {
		t.Errorf("the list of tools takes %d bytes", len(list.Result))
	}
	var made struct {
		Name  string
		Owner struct{ Login string }
	}
	must(t, json.Unmarshal(a.do("create a repository", map[string]any{"name": "shop", "auto_init": true})[0].StructuredContent, &made))
	inRepository := func(more map[string]any) map[string]any {
		more["owner"], more["repo"] = made.Owner.Login, made.Name
		return more
	}

	file := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{15}).Read(file) // it never fails
	a.do("add a file to a repository", inRepository(map[string]any{"filepath": "data.bin", "content": base64.StdEncoding.EncodeToString(file)}))
	var read []byte
	for _, part := range a.do("get a raw file from a repository", inRepository(map[string]any{"filepath": "data.bin"})) {
		piece, err := base64.StdEncoding.DecodeString(part.Content[0].Resource.Blob)
		must(t, err)
		read = append(read, piece...)
	}
	if !bytes.Equal(read, file) {
		t.Errorf("%d bytes came back, and they are not the %d that were sent", len(read), len(file))
	}

	open := a.find("create an issue", inRepository(map[string]any{"title": "", "body": ""}))
	for n := range 75 {
		open(inRepository(map[string]any{"title": fmt.Sprint("Issue ", n), "body": strings.Repeat("It breaks. ", 50)}))
	}
	list, seen, results := a.find("list the issues of a repository", inRepository(map[string]any{"state": ""})), map[int]bool{}, 0
	for arguments := json.RawMessage(toJSON(inRepository(map[string]any{}))); arguments != nil; {
		parts := list(arguments)
		arguments, results = nil, results+len(parts)
		for _, part := range parts {
			var page struct{ Result []struct{ Number int } }
			must(t, json.Unmarshal(part.StructuredContent, &page))
			for _, issue := range page.Result {
				seen[issue.Number] = true
			}
			for _, block := range part.Content[1:] {
				if found := nextPage.FindStringSubmatch(block.Text); found != nil {
					arguments = json.RawMessage(found[1])
				}
			}
		}
	}
	wantEqual(t, "the issues that were seen", len(seen), 75)
	if results <= 3 {
		t.Errorf("three pages came in %d results, so none was cut", results)
	}
}
