package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const listedConfig = `upstreams:
  up: {type: mcp, url: "${{ env.UP }}", expose: {tools: ["*"]}}
methods:
  acme/ping: {respond: {}}
tools:
  greet: {respond: hello}
rules:
  - match: {upstream: up}
    timeout: 5s
  - match: {name: "drop_*"}
    confirm: true
`

// squeeze leaves one space between the columns of a table.
func squeeze(table string) string {
	lines := strings.Split(table, "\n")
	for i, line := range lines {
		lines[i] = strings.Join(strings.Fields(line), " ")
	}
	return strings.Join(lines, "\n")
}

func TestList(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: "tools:\n  drop_table: {description: Drop a table, respond: gone}\n  read_table: {respond: rows}\n"})
	s := setup{Config: listedConfig, Env: []string{"UP=" + origin.URL}}

	// The sizes are those of the entries that a client gets.
	c := startProxy(t, s).connect(t, modern)
	c.awaitTool("drop_table")
	var served struct{ Tools []json.RawMessage }
	must(t, json.Unmarshal(c.call("tools/list", "").wantResult(t, `{"tools":[{"name":"greet"},{"name":"drop_table"},{"name":"read_table"}]}`).Result, &served))
	greet, drop, read := len(served.Tools[0]), len(served.Tools[1]), len(served.Tools[2])

	wantEqual(t, "the table", squeeze(runCLI(t, s, "list").wantExit(t, 0).Stdout), fmt.Sprintf(`KIND NAME SOURCE BYTES RULES
method acme/ping mcpproxy.yaml:4 - -
tool greet mcpproxy.yaml:6 %d -
tool drop_table upstream up %d mcpproxy.yaml:8, mcpproxy.yaml:10
tool read_table upstream up %d mcpproxy.yaml:8

routes: 4, with %d bytes of list entries
`, greet, drop, read, greet+drop+read))

	wantExactJSON(t, []byte(runCLI(t, s, "list", "--format", "json").wantExit(t, 0).Stdout), fmt.Sprintf(`[
		{"kind":"method","name":"acme/ping","source":"mcpproxy.yaml:4","bytes":0,"rules":[]},
		{"kind":"tool","name":"greet","source":"mcpproxy.yaml:6","bytes":%d,"rules":[]},
		{"kind":"tool","name":"drop_table","source":"upstream up","bytes":%d,"rules":["mcpproxy.yaml:8","mcpproxy.yaml:10"]},
		{"kind":"tool","name":"read_table","source":"upstream up","bytes":%d,"rules":["mcpproxy.yaml:8"]}]`, greet, drop, read))

	wantText(t, runCLI(t, s, "list", "--format", "xml").wantExit(t, 1).Stderr, `"xml"`, "text or json")

	s.Config = strings.Replace(listedConfig, "drop_*", "erase_*", 1)
	wantText(t, runCLI(t, s, "list").wantExit(t, 0).Stderr, configName+":10", "erase_*")
}

func TestPacksCommand(t *testing.T) {
	t.Parallel()
	wantText(t, squeeze(runCLI(t, setup{}, "packs").wantExit(t, 0).Stdout),
		"NAME WITH SERVES\n", "\napp html, uri, csp An MCP Apps view", "\nfiles dir, uri, glob A folder", "\nskills dir The Skills extension")
	wantText(t, runCLI(t, setup{}, "packs", "absent").wantExit(t, 1).Stderr, `"absent"`, "app, files, skills")

	printed := runCLI(t, setup{}, "packs", "skills").wantExit(t, 0).Stdout
	wantEqual(t, "the printed pack", printed, readFile(t, filepath.Join(repoRoot, "config", "packs", "skills.yaml")))

	// A printed pack works as a file of one's own.
	s := servingSkills(t)
	s.Config, s.Files = "use: [{pack: ./packs/mine.yaml, with: {dir: ./skills}}]\n", map[string]string{"packs/mine.yaml": printed}
	wantJSON(t, []byte(runCLI(t, s, "call", "skills/list").wantExit(t, 0).Stdout),
		`{"skills":[{"frontmatter":{"name":"refunds"}},{"frontmatter":{"name":"release-notes"}}]}`)
}

func TestListShowsAPacksFilesAndLogsASlipInARule(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: "tools:\n  echo: {params: {message: string}, respond: said}\n"})
	s := setup{Env: []string{"UP=" + origin.URL}, Files: map[string]string{"docs/secret.md": "no", "docs/open.md": "yes"}, Config: `upstreams:
  up: {type: mcp, url: "${{ env.UP }}", expose: all}
use: [{pack: files, with: {dir: docs}}]
rules:
  - {match: {name: "file:///secret.md"}, allow: "false"}
  - {match: {name: echo}, fixed: {mesage: pinned}}
`}
	runCLI(t, s, "check").wantExit(t, 0)
	listed := runCLI(t, s, "list").wantExit(t, 0)
	wantText(t, squeeze(listed.Stdout), "resource file:///open.md pack files 78 -\n", "resource file:///secret.md pack files 82 mcpproxy.yaml:5\n")
	wantText(t, listed.Stderr, `has the param \"mesage\"`, `did you mean \"message\"`)
}
