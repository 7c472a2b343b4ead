package contract_test

import (
	"strings"
	"testing"

	"mcpproxy/internal/contract"
)

const unruled = `
notifications: {t/note: {}}
flows: {f: {steps: [{if: params.n == 0, fail: {code: 409, message: Taken}}], respond: {n: 1}}}
tools:
  drop: {params: {owner: string, repo: string}, result: {n: integer}, call: f}
  other: {respond: 1}
`

func ruled(t *testing.T, settings string) *contract.Contract {
	if settings == "" {
		return contract.Of(loadText(t, unruled))
	}
	return contract.Of(loadText(t, unruled+"rules: [{match: {name: drop}, "+settings+"}]"))
}

func TestDiffSeesRules(t *testing.T) {
	for _, c := range []struct {
		old, now, want string
		breaks         bool
	}{
		{"", "confirm: true", "now needs the user's confirmation", true},
		{"confirm: true", "", "no longer needs the user's confirmation", false},
		{"", `allow: 'caller.id == "ada"'`, "has a new allow rule", true},
		{`allow: 'caller.id == "ada"'`, `allow: 'caller.id == "bob"'`, "has another allow rule", true},
		{`allow: 'caller.id == "ada"'`, "", "no longer has an allow rule", false},
		{"fixed: {owner: acme}", "", "owner", true},
		{"", "rate_limit: {requests: 1, per: 1s}", "can fail with 429", false},
		{"", "before: [{notify: {method: t/note}}]", "can send t/note", false},
		{"", "after: [{respond: text}]", "no longer has a result schema", true},
	} {
		changes := contract.Diff(ruled(t, c.old), ruled(t, c.now))
		if report := changes.Report(); changes.Breaks() != c.breaks || !strings.Contains(report, c.want) || strings.Contains(report, `"other"`) {
			t.Errorf("from %q to %q: want %q for drop alone, and breaks = %t; got %s", c.old, c.now, c.want, c.breaks, report)
		}
	}
}

func TestDescribeSeesRulesAndFlows(t *testing.T) {
	c := ruled(t, `confirm: true, fixed: {owner: acme}, allow: 'caller.id == "ada"', before: [{if: params.repo == "", fail: {code: 423, message: Locked}}]`)
	page, doc := c.Markdown(), c.OpenRPC()
	for _, want := range []string{"asked to confirm", "Only some callers", "`elicitation`", "`repo`", "Locked", "Taken"} {
		if !strings.Contains(page, want) {
			t.Errorf("%q is missing from\n%s", want, page)
		}
	}
	for _, private := range []string{"owner", "acme", `"ada"`} {
		if strings.Contains(page+doc, private) {
			t.Errorf("%s is shown in\n%s\n%s", private, page, doc)
		}
	}
}
