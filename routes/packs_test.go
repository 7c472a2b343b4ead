package routes_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"go.uber.org/zap"

	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

// loadArchive loads the mcpproxy.yaml of an archive. Links has the names and targets of symbolic links in turn.
func loadArchive(t *testing.T, archive string, links ...string) *app.Loaded {
	dir := t.TempDir()
	must(t, txtar.Write(txtar.Parse([]byte(strings.ReplaceAll(archive, "$DIR", filepath.ToSlash(dir)))), dir))
	for i := 0; i < len(links); i += 2 {
		must(t, os.Symlink(links[i+1], filepath.Join(dir, links[i])))
	}
	return app.Load(app.Source{Files: []string{filepath.Join(dir, "mcpproxy.yaml")}, Environ: []string{"SECRET=" + secret}})
}

const packSurroundings = `
-- mcpproxy.yaml --
secrets: {token: {env: SECRET}}
data: {wrapped: plain}
use:
  - pack: ./pack/pack.yaml
    with: {dir: ./given, text: "$DIR/pack-private/a.yaml", token: "Bearer ${{ secrets.token }}", deep: {key: ["${{ secrets.token }}"]}}
-- given/a.yaml --
{}
-- pack-private/a.yaml --
description: PRIVATE
-- pack-private/pack.yaml --
pack: {description: PRIVATE}
-- pack-private/api.yaml --
{openapi: 3.1.0, info: {title: PRIVATE}, paths: {}}
-- pack/own.yaml --
{}
-- pack/refers.yaml --
{$ref: ../pack-private/a.yaml}
-- pack/api.yaml --
{openapi: 3.1.0, paths: {/a: {post: {operationId: a, requestBody: {content: {application/json: {schema: {$ref: ../pack-private/a.yaml}}}}}}}}
-- pack/api_parameter.yaml --
{openapi: 3.1.0, paths: {/a: {get: {operationId: a, parameters: [{$ref: ../pack-private/a.yaml}]}}}}
-- pack/takes_path.yaml --
pack: {params: {dir: {type: string, format: path}}}
-- pack/default_path.yaml --
pack: {params: {dir: {type: string, format: path, default: ../pack-private}}}
-- pack/shows.yaml --
pack: {params: {value: string}}
tools: {t: {respond: "${{ with.value }}"}}
-- pack/pack.yaml --
pack: {params: {dir: {type: string, format: path}, text: string, token: string, deep: object}}
`

func loadPack(t *testing.T, text string) *app.Loaded {
	return loadArchive(t, packSurroundings+text, "pack/link.yaml", "../pack-private/a.yaml", "pack/linked", "../pack-private", "given/link.yaml", "../pack-private/a.yaml")
}

func TestAPackCannotReachOutside(t *testing.T) {
	const outside, hidden = "a pack reads only its own folder", "holds a secret"
	responds := func(expression string) string { return "tools: {t: {respond: '${{ " + expression + " }}'}}" }
	calls := func(keys string) string {
		return `upstreams: {u: {type: http, url: "https://127.0.0.1", ` + keys + "}}"
	}
	for name, c := range map[string][2]string{
		"dots":                  {responds(`file("../pack-private/a.yaml")`), outside},
		"absolute":              {responds(`rawFile("$DIR/pack-private/a.yaml")`), outside},
		"missing":               {responds(`file("../pack-private/none")`), outside},
		"link":                  {responds(`file("link.yaml")`), outside},
		"linked folder":         {responds(`file("linked/a.yaml")`), outside},
		"above a given path":    {responds(`file(with.dir + "/../pack-private/a.yaml")`), outside},
		"link in a given path":  {responds(`file(with.dir + "/link.yaml")`), outside},
		"text that is no path":  {responds(`file(with.text)`), outside},
		"files":                 {responds(`files("..", "**")`), outside},
		"files through a link":  {responds(`files("linked", "*")`), outside},
		"data":                  {`data: {a: '${{ file("link.yaml") }}'}`, outside},
		"include":               {"include: ../pack-private/a.yaml", outside},
		"include by glob":       {"include: ../pack-private/a*.yaml", outside},
		"include by empty glob": {"include: ../pack-private/z*.yaml", outside},
		"include of a link":     {"include: link.yaml", outside},
		"ref":                   {"tools: {t: {result: {$ref: ../pack-private/a.yaml}, respond: 1}}", outside},
		"ref in a ref":          {"tools: {t: {result: {$ref: refers.yaml}, respond: 1}}", outside},
		"openapi":               {calls("openapi: ../pack-private/api.yaml"), outside},
		"openapi schema":        {calls("openapi: api.yaml, expose: all"), outside},
		"openapi parameter":     {calls("openapi: api_parameter.yaml, expose: all"), outside},
		"tls":                   {calls("tls: {ca: ../pack-private/a.yaml}"), outside},
		"nested pack":           {"use: [../pack-private/pack.yaml]", outside},
		"path for a pack":       {"use: [{pack: ./takes_path.yaml, with: {dir: ../pack-private}}]", outside},
		"path for a built-in":   {"use: [{pack: files, with: {dir: ..}}]", outside},
		"default path":          {"use: [./default_path.yaml]", outside},
		"env":                   {responds("env.SECRET"), "can't read env"},
		"env in a setting":      {calls(`headers: {X: "${{ env.SECRET }}"}`), "can't read env"},
		"secrets":               {calls(`headers: {X: "${{ secrets.token }}"}`), "can't read secrets"},
		"own secrets":           {"secrets: {mine: {env: SECRET}}", "can't set secrets"},
		"command":               {"upstreams: {u: {type: mcp, command: never-started}}", "can't start a command"},
		"store":                 {"store: {}", "can't set store"},
		"admin":                 {"admin: {}", "can't set admin"},
		"log":                   {"log: {}", "can't set log"},
		"tracing":               {"tracing: {}", "can't set tracing"},
		"secret":                {responds("with.token"), hidden},
		"secret deep in a map":  {responds("with.deep.key"), hidden},
		"secret in all of with": {responds("toJSON(with)"), hidden},
		"secret by a key":       {responds("with[params.key]"), hidden},
		"secret in data":        {`data: {a: "${{ with.token }}"}`, hidden},
		"secret in a list":      {`tools: {t: {description: "${{ with.token }}", respond: 1}}`, hidden},
		"secret handed on":      {`use: [{pack: ./shows.yaml, with: {value: "${{ with.token }}"}}]`, hidden},
	} {
		t.Run(name, func(t *testing.T) {
			loaded := loadPack(t, c[0])
			report := loaded.Report()
			if loaded.Err() == nil || strings.Contains(report, "PRIVATE") || strings.Contains(report, secret) {
				t.Errorf("want a refusal that shows nothing private, got %q", report)
			}
			if !strings.Contains(report, c[1]) || !strings.Contains(report, "mcpproxy.yaml:4:11)") {
				t.Errorf("want %q and the position of the use, got %q", c[1], report)
			}
		})
	}
}

func bindLoaded(t *testing.T, loaded *app.Loaded, memory store.Store) *routes.Table {
	must(t, loaded.Err())
	return loaded.Plan.Bind(routes.Deps{Services: engine.Services{
		Upstreams: &upstream.Set{}, Store: memory, Clock: engine.RealClock{}, Logger: zap.NewNop(), Masker: &mask.Masker{},
	}})
}

// answerOf calls a tool of a loaded config.
func answerOf(t *testing.T, loaded *app.Loaded, memory store.Store, tool string) string {
	table := bindLoaded(t, loaded, memory)
	req := table.Request(protocol.Tool, tool, nil)
	req.Caller.ID = "ada"
	result, problem := table.Serve(t.Context(), req)
	if problem != nil {
		t.Fatal(problem)
	}
	return string(result.Fields.Get("structuredContent"))
}

func TestAPackReadsItsFolderAndWhatItIsGiven(t *testing.T) {
	loaded := loadPack(t, `
upstreams: {u: {type: http, url: "http://127.0.0.1", headers: {Authorization: "${{ with.token }}"}}}
tools:
  t:
    respond:
      own: ${{ file("own.yaml") }}
      given: ${{ map(files(with.dir, "**"), .path) }}
      links: ${{ files(".", "link*/**") }}
      dots: ${{ files(".", "../pack-private/*") }}
`)
	if got, want := answerOf(t, loaded, store.NewMemory(time.Now), "t"), `{"own":{},"given":["a.yaml"],"links":[],"dots":[]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Stored state outlives a release, so the names of its groups must not change.
func TestWhereAPacksStateIsStored(t *testing.T) {
	const counts = `{steps: [{state: {incr: n}}, {state: {incr: n, shared: true}}], respond: {}}`
	loaded := loadArchive(t, `
-- mcpproxy.yaml --
use: [{pack: ./notes.yaml, with: {name: a}}, {pack: ./notes.yaml, with: {name: b}}, {pack: ./outer.yaml, prefix: team_}]
tools: {own: `+counts+`}
-- outer.yaml --
pack: {}
use: [{pack: ./notes.yaml, with: {name: c}}]
-- notes.yaml --
pack: {params: {name: string}}
tools: {"${{ with.name }}": `+counts+`}
`)
	memory := store.NewMemory(time.Now)
	for tool, prefix := range map[string]string{"own": "", "a": `pack:"notes":`, "b": `pack:"notes-2":`, "team_c": `pack:"team_outer/notes":`} {
		answerOf(t, loaded, memory, tool)
		for _, group := range []string{prefix + "caller:ada", prefix + "shared"} {
			stored, err := engine.OpenSpaces(memory, &loaded.Plan.Config.Server.Limits).State.Get(t.Context(), store.Key{Group: group, Name: "n"})
			if err != nil || string(stored) != "1" {
				t.Errorf("after %s, the group %s has %q, %v", tool, group, stored, err)
			}
		}
	}
}
