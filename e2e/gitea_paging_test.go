//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// checkGiteaPaging follows a list to its end with nothing but what each result says. The owner is pinned.
func checkGiteaPaging(t *testing.T, g gitea, p *proxy) {
	g.request(t, "POST", "/api/v1/orgs/acme/repos", `{"name":"paged"}`, http.StatusCreated)
	for i := range 5 {
		g.request(t, "POST", "/api/v1/repos/acme/paged/issues", fmt.Sprintf(`{"title":"issue %d"}`, i), http.StatusCreated)
	}
	c := p.connect(t, modern)
	var numbers []int
	arguments := `{"repo":"paged","limit":2}`
	for more := true; more && len(numbers) <= 5; {
		var page struct {
			Content           []struct{ Text string }
			StructuredContent struct{ Result []struct{ Number int } }
		}
		must(t, json.Unmarshal(c.tool("issueListIssues", arguments).wantResult(t, `{}`).Result, &page))
		wantEqual(t, "the number of blocks", len(page.Content), 2)
		notes := page.Content[len(page.Content)-1].Text
		t.Log(notes)
		wantText(t, notes, "Total: 5")
		wantNoText(t, notes, "owner", g.token)
		for _, issue := range page.StructuredContent.Result {
			numbers = append(numbers, issue.Number)
		}
		first, _, _ := strings.Cut(notes, "\n")
		arguments, more = strings.CutPrefix(first, "Next page: call again with ")
	}
	wantExactJSON(t, toJSON(numbers), `[5,4,3,2,1]`)
}
