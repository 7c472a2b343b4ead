//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// scriptedCall is one call of giteaScript.
type scriptedCall struct {
	// arguments may have $NAME for a value that an earlier call kept, and $repo for the usual owner and repo.
	tool, arguments string
	// want has the fields that the script has set, by their dotted paths, or is "fails".
	want string
	// keep is NAME=PATH.
	keep string
}

func giteaScript() []scriptedCall {
	return []scriptedCall{
		{"orgCreate", `"username":"acme","description":"Makers"`, `{"username":"acme","name":"acme","description":"Makers"}`, ""},
		{"orgListRepos", `"org":"acme"`, `{"name":[]}`, ""},
		{"createOrgRepo", `"org":"acme","name":"site","description":"The site","private":true`, `{"name":"site","description":"The site","private":true,"owner.login":"acme","full_name":"acme/site","archived":false}`, "site=id"},
		{"createOrgRepo", `"org":"acme","name":"site"`, "fails", ""},
		{"createOrgRepo", `"org":"acme","name":"docs"`, `{"name":"docs","description":"","private":false}`, ""},
		{"createCurrentUserRepo", `"name":"notes","description":"Mine"`, `{"name":"notes","description":"Mine"}`, ""},
		{"repoGet", `"owner":"operator","repo":"notes"`, `{"description":"Mine","owner.login":"operator","full_name":"operator/notes"}`, ""},
		{"repoEdit", `$repo,"description":"Our site","website":"https://example.com"`, `{"description":"Our site","private":true}`, ""},
		{"repoGet", `$repo`, `{"name":"site","description":"Our site","website":"https://example.com","private":true}`, ""},
		{"repoGetByID", `"id":$site`, `{"name":"site"}`, ""},
		{"orgListRepos", `"org":"acme"`, `{"name":["docs","site"]}`, ""},
		{"repoSearch", `"q":"note"`, `{"ok":true,"data.name":["notes"]}`, ""},

		{"issueCreateLabel", `$repo,"name":"bug","color":"ee0701"`, `{"name":"bug","color":"ee0701"}`, "bug=id"},
		{"issueCreateLabel", `$repo,"name":"idea","color":"00aabb","description":"New"`, `{"name":"idea","description":"New"}`, "idea=id"},
		{"issueListLabels", `$repo`, `{"name":["bug","idea"]}`, ""},
		{"issueListLabels", `"owner":"acme","repo":"docs"`, `{"name":[]}`, ""},
		{"issueCreateMilestone", `$repo,"title":"v1"`, `{"title":"v1","state":"open"}`, "v1=id"},

		{"issueCreateIssue", `$repo,"title":"One","body":"First","labels":[$bug],"milestone":$v1`, `{"number":1,"title":"One","body":"First","state":"open","labels.name":["bug"],"milestone.title":"v1"}`, ""},
		{"issueCreateIssue", `$repo,"title":"Two"`, `{"number":2,"body":"","labels.name":[],"milestone":null,"closed_at":null,"pull_request":null,"comments":0}`, ""},
		{"issueCreateIssue", `$repo,"title":"Three"`, `{"number":3,"repository.name":"site","repository.owner":"acme"}`, ""},
		{"issueCreateIssue", `"owner":"acme","repo":"docs","title":"Elsewhere"`, `{"number":1}`, ""},
		{"issueGetIssue", `$repo,"index":1`, `{"number":1,"title":"One","body":"First"}`, ""},
		{"issueListIssues", `$repo,"limit":2,"page":1`, `{"state":["open","open"]}`, ""},
		{"issueListIssues", `$repo,"limit":2,"page":2`, `{"state":["open"]}`, ""},
		{"issueListIssues", `$repo,"limit":2,"page":3`, `{"state":[]}`, ""},
		{"issueEditIssue", `$repo,"index":2,"title":"Second","state":"closed"`, `{"number":2,"title":"Second","state":"closed"}`, ""},
		{"issueListIssues", `$repo,"state":"closed"`, `{"title":["Second"]}`, ""},
		{"issueListIssues", `$repo,"state":"open"`, `{"title":["One","Three"]}`, ""},
		{"issueListIssues", `$repo,"state":"all"`, `{"title":["One","Second","Three"]}`, ""},
		{"issueListIssues", `$repo,"labels":"bug"`, `{"title":["One"]}`, ""},
		{"issueListIssues", `$repo,"milestones":"v1"`, `{"title":["One"]}`, ""},

		{"issueAddLabel", `$repo,"index":1,"labels":[$idea]`, `{"name":["bug","idea"]}`, ""},
		{"issueEditLabel", `$repo,"id":$bug,"name":"fault"`, `{"name":"fault","color":"ee0701"}`, ""},
		{"issueGetIssue", `$repo,"index":1`, `{"labels.name":["fault","idea"]}`, ""},
		{"issueRemoveLabel", `$repo,"index":1,"id":$idea`, `{}`, ""},
		{"issueGetLabels", `$repo,"index":1`, `{"name":["fault"]}`, ""},
		{"issueReplaceLabels", `$repo,"index":3,"labels":["idea"]`, `{"name":["idea"]}`, ""},
		{"issueDeleteLabel", `$repo,"id":$bug`, `{}`, ""},
		{"issueGetLabel", `$repo,"id":$bug`, "fails", ""},
		{"issueGetIssue", `$repo,"index":1`, `{"labels.name":[]}`, ""},

		{"issueCreateComment", `$repo,"index":1,"body":"Hello"`, `{"body":"Hello"}`, "hello=id"},
		{"issueCreateComment", `$repo,"index":1,"body":"Again"`, `{"body":"Again"}`, "again=id"},
		{"issueCreateComment", `$repo,"index":3,"body":"Other"`, `{"body":"Other"}`, "other=id"},
		{"issueEditComment", `$repo,"id":$hello,"body":"Hi"`, `{"body":"Hi"}`, ""},
		{"issueGetComment", `$repo,"id":$hello`, `{"body":"Hi"}`, ""},
		{"issueGetComments", `$repo,"index":1`, `{"body":["Again","Hi"]}`, ""},
		{"issueGetRepoComments", `$repo`, `{"body":["Again","Hi","Other"]}`, ""},
		{"issueDeleteComment", `$repo,"id":$again`, `{}`, ""},
		{"issueGetComment", `$repo,"id":$again`, "fails", ""},
		{"issueGetComments", `$repo,"index":1`, `{"body":["Hi"]}`, ""},

		{"issueDelete", `$repo,"index":3`, `{}`, ""},
		{"issueGetIssue", `$repo,"index":3`, "fails", ""},
		{"issueGetComment", `$repo,"id":$other`, "fails", ""},
		{"issueCreateComment", `$repo,"index":3,"body":"Late"`, "fails", ""},
		{"issueCreateIssue", `$repo,"title":"Four"`, `{"number":4}`, ""},
		{"repoDelete", `$repo`, `{}`, ""},
		{"repoGet", `$repo`, "fails", ""},
		{"repoDelete", `$repo`, "fails", ""},
		{"issueGetIssue", `$repo,"index":1`, "fails", ""},
		{"orgListRepos", `"org":"acme"`, `{"name":["docs"]}`, ""},
		{"createOrgRepo", `"org":"acme","name":"site","auto_init":true,"default_branch":"main"`, `{"description":""}`, ""},
		{"issueListIssues", `$repo,"state":"all"`, `{"title":[]}`, ""},

		{"repoCreateBranch", `$repo,"new_branch_name":"feat","old_ref_name":"main"`, `{"name":"feat"}`, ""},
		{"repoCreateBranch", `$repo,"new_branch_name":"feat"`, "fails", ""},
		{"repoCreateFile", `$repo,"filepath":"a.md","content":"aGk="`, `{"content.path":"a.md","content.content":"aGk="}`, "file=content.sha"},
		{"repoDeleteFile", `$repo,"filepath":"a.md","sha":$file`, `{}`, ""},
		{"repoGetContents", `$repo,"filepath":"a.md"`, "fails", ""},
		{"repoCreateFile", `$repo,"filepath":"a.md","content":"aG8="`, `{"content.path":"a.md"}`, ""},
		{"repoGetContents", `$repo,"filepath":"a.md"`, `{"path":"a.md","content":"aG8="}`, ""},
		{"repoCreateBranchProtection", `$repo,"rule_name":"main","required_approvals":2`, `{"rule_name":"main"}`, ""},
		{"repoGetBranchProtection", `$repo,"name":"main"`, `{"rule_name":"main","required_approvals":2}`, ""},
		{"repoCreatePullRequest", `$repo,"title":"Change","head":"feat","base":"main"`, `{"number":1,"head.ref":"feat","base.ref":"main"}`, ""},
		{"repoGetPullRequest", `$repo,"index":1`, `{"title":"Change"}`, ""},
		{"repoCreateTag", `$repo,"tag_name":"t1"`, `{"name":"t1"}`, ""},
		{"repoGetTag", `$repo,"tag":"t1"`, `{"name":"t1"}`, ""},
		{"repoDeleteTag", `$repo,"tag":"t1"`, `{}`, ""},
		{"repoListTags", `$repo`, `{"name":[]}`, ""},
		{"repoCreateRelease", `$repo,"tag_name":"v1.0","name":"One"`, `{"tag_name":"v1.0","name":"One"}`, ""},
		{"repoGetReleaseByTag", `$repo,"tag":"v1.0"`, `{"tag_name":"v1.0","name":"One"}`, ""},
		{"repoDeleteReleaseByTag", `$repo,"tag":"v1.0"`, `{}`, ""},
		{"repoListReleases", `$repo`, `{"name":[]}`, ""},
		{"repoUpdateTopics", `$repo,"topics":["a","b"]`, `{}`, ""},
		{"repoAddTopic", `$repo,"topic":"c"`, `{}`, ""},
		{"repoDeleteTopic", `$repo,"topic":"a"`, `{}`, ""},
		{"repoListTopics", `$repo`, `{"topics":["b","c"]}`, ""},
	}
}

// TestMockAgreesWithGitea holds a real Gitea and the mock of its document to the same script.
func TestMockAgreesWithGitea(t *testing.T) {
	t.Parallel()
	g, dir := startGitea(t), folder(t.TempDir())
	swagger := string(g.request(t, "GET", "/swagger.v1.json", "", http.StatusOK))
	dir.write(t, "swagger.json", swagger)
	// Some of its responses refer straight to a schema, which kin-openapi refuses.
	dir.write(t, "judged.json", regexp.MustCompile(`("\d{3}": \{)\s*("\$ref": "#/definitions/[^"]+")`).ReplaceAllString(swagger, `$1"schema": {$2}`))
	document := dir.path("swagger.json")
	t.Run("real", func(t *testing.T) {
		p := startProxy(t, setup{Config: exposing(document, g.url) + fmt.Sprintf("    auth: {bearer: %q}\n", g.token)})
		runGiteaScript(apiClient{client: p.connect(t, modern), t: t}) // its own replies break its document
	})
	t.Run("mock", func(t *testing.T) {
		runGiteaScript(newAPIClient(t, startProxy(t, setup{Config: exposing(document, untouched(t)), Args: []string{"--mock"}}), dir.path("judged.json")))
	})
}

func runGiteaScript(c apiClient) {
	kept := []string{"$repo", `"owner":"acme","repo":"site"`}
	for i, call := range giteaScript() {
		arguments := "{" + strings.NewReplacer(kept...).Replace(call.arguments) + "}"
		value, failure := c.try(call.tool, "%s", arguments)
		if (failure != "") != (call.want == "fails") || failure != "" && !strings.Contains(failure, "Upstream api answered") {
			c.t.Fatalf("call %d, %s %s: want %s, got %s %s", i+1, call.tool, arguments, call.want, toJSON(value), failure)
		}
		want, _ := decode([]byte(call.want)).(map[string]any)
		for path, wanted := range want {
			got := valueAt(value, path)
			if items, ok := got.([]any); ok { // no document gives a list's order
				slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
			}
			wantEqual(c.t, fmt.Sprintf("%s of call %d, %s", path, i+1, call.tool), string(toJSON(got)), string(toJSON(wanted)))
		}
		if name, path, ok := strings.Cut(call.keep, "="); ok {
			kept = append(kept, "$"+name, string(toJSON(valueAt(value, path))))
		}
	}
}
