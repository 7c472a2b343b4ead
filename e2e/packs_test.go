package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const refundsSkill = "billing/refunds/SKILL.md"

// servingSkills serves a copy of testdata/skills. Each skill there has a subfolder, which the conformance suite needs.
func servingSkills(t *testing.T) setup {
	dir := folder(t.TempDir())
	must(t, os.CopyFS(dir.path("skills"), os.DirFS(filepath.Join("testdata", "skills"))))
	return setup{Config: "use: [{pack: skills, with: {dir: ./skills}}]\n", Dir: dir}
}

func uriParams(uri string) string { return fmt.Sprintf(`{"uri":%q}`, uri) }

func (c *client) wantResource(uri, text string) {
	c.t.Helper()
	c.call("resources/read", uriParams(uri)).wantResult(c.t, fmt.Sprintf(`{"contents":[{"uri":%q,"text":%s}]}`, uri, toJSON(text)))
}

func TestSkillsConformance(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, servingSkills(t))
	front := startProxy(t, setup{Config: exposingMCP(fmt.Sprintf("url: %q", origin.URL))})
	c := front.connect(t, modern)
	waitUntil(t, "the upstream's skills", func() bool { return strings.Contains(string(c.call("resources/list", "").Result), refundsSkill) })

	for name, p := range map[string]*proxy{"direct": origin, "through a second proxy": front} {
		t.Run(name, func(t *testing.T) {
			for _, scenario := range []string{"sep-2640-skills-directory", "sep-2640-skills-enumeration", "sep-2640-skills-manifest"} {
				checkEveryCheckPasses(t, p.URL, scenario)
			}
		})
	}
}

// checkEveryCheckPasses runs one scenario, and allows no skip: the suite skips what a server does not declare.
func checkEveryCheckPasses(t *testing.T, url, scenario string) {
	t.Helper()
	results := t.TempDir()
	run := runToEnd(t, nodeCommand(testContext(t), t, conformanceSuite+"dist/index.js",
		"server", "--url", url, "--scenario", scenario, "--output-dir", results))
	paths, err := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s left the results %q, want one file (%v)\n%s", scenario, paths, err, run.Stderr)
	}
	var checks []struct{ ID, Status, ErrorMessage string }
	must(t, json.Unmarshal([]byte(readFile(t, paths[0])), &checks))
	for _, check := range checks {
		if check.Status != "SUCCESS" {
			t.Errorf("%s: %s in %s: %s", scenario, check.Status, check.ID, check.ErrorMessage)
		}
	}
	if len(checks) == 0 {
		t.Errorf("%s made no check", scenario)
	}
	wantEqual(t, "the exit status of "+scenario, run.Exit, 0)
}

func TestNewSkillFilesAreServed(t *testing.T) {
	t.Parallel()
	p := startProxy(t, servingSkills(t))
	c := p.connect(t, modern)
	add := func(path, text string) time.Duration {
		uri := "skill://" + path
		c.call("resources/read", uriParams(uri)).wantError(t, -32602)
		p.write(t, "skills/"+path, text)
		written := time.Now()
		// A reload may fall between the file's creation and its content.
		waitUntil(t, uri, func() bool {
			return strings.Contains(string(c.call("resources/read", uriParams(uri)).Result), string(toJSON(text)))
		})
		return time.Since(written)
	}

	for _, place := range []struct{ name, path string }{
		{"an existing folder", "release-notes/note-%d.md"},
		{"a new subfolder", "release-notes/new-%d/deep/note.md"},
	} {
		var delays []time.Duration
		for i := range 10 {
			path, text := fmt.Sprintf(place.path, i), fmt.Sprintf("Note %d in %s", i, place.name)
			delays = append(delays, add(path, text))
			wantText(t, string(c.call("skills/get", uriParams("skill://release-notes/SKILL.md")).Result),
				"skill://"+path, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))))
		}
		slices.Sort(delays)
		t.Logf("a file in %s was served after %v to %v, median %v", place.name, delays[0], slices.Max(delays), delays[len(delays)/2])
	}

	add("triage/SKILL.md", "---\nname: triage\ndescription: Sort new reports.\n---\n")
	c.call("skills/get", uriParams("skill://triage/SKILL.md")).wantResult(t, `{"skill":{"frontmatter":{"name":"triage"}}}`)
}

func TestBrokenSkillLeavesTheLastGoodConfig(t *testing.T) {
	t.Parallel()
	p := startProxy(t, servingSkills(t))
	c := p.connect(t, modern)
	path, uri := "skills/"+refundsSkill, "skill://"+refundsSkill
	good, listed := readFile(t, p.path(path)), c.call("skills/list", "").wantResult(t, `{"skills":[{},{}]}`).Result

	// The editor's copy is kept outside the folder, where it would be a change of its own.
	save := func(text string) func() {
		return func() {
			p.write(t, "draft", text)
			must(t, os.Rename(p.path("draft"), p.path(path)))
		}
	}
	for _, broken := range []struct{ text, problem string }{
		{"No front matter.\n", "must start with front matter"},
		{"---\nname: [refunds\n---\n", "YAML"},
		{"---\nname: refunds\n---\n", "must have a description"},
	} {
		wantText(t, p.expectLog(t, "reload failed", save(broken.text)), refundsSkill, broken.problem, configName+":1:28: pack")
		c.wantResource(uri, good)
		wantExactJSON(t, c.call("skills/list", "").Result, string(listed))
	}

	p.expectLog(t, "reloaded", save(good+"Say when the money will arrive.\n"))
	c.wantResource(uri, good+"Say when the money will arrive.\n")
}

func TestFilesPackTellsOfChangedFilesOnly(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		p := startProxy(t, setup{
			Config: "use: [{pack: files, with: {dir: ./docs}}]\n",
			Files:  map[string]string{"docs/same.txt": "same", "docs/sub/edited.txt": "one", "docs/last.txt": "one"},
		})
		c := p.connect(t, e)
		uris := []string{"file:///same.txt", "file:///sub/edited.txt", "file:///last.txt"}
		notices := c.listen(`{"resourceSubscriptions":` + string(toJSON(uris)) + `}`)
		if e == legacy {
			for _, uri := range uris {
				c.call("resources/subscribe", uriParams(uri)).wantResult(t, `{}`)
			}
		}
		save := func(name, text string) {
			p.write(t, "draft", text)
			must(t, os.Rename(p.path("draft"), p.path("docs/"+name)))
		}

		// Each edit keeps the file's size. A stray notice of one reload would come before that of the next.
		for _, name := range []string{"sub/edited.txt", "last.txt"} {
			save("same.txt", "same")
			save(name, "two")
			wantJSON(t, toJSON(notices.next(t)), `{"method":"notifications/resources/updated","params":`+uriParams("file:///"+name)+`}`)
			c.wantResource("file:///"+name, "two")
		}
	})
}
