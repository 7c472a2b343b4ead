package e2e

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"testing"
)

// tested is version n, with a test that wants version want.
func tested(n, want int) string {
	return versioned(n) + fmt.Sprintf("tests:\n  - {name: the <version>, call: test/version, expect: {result: {version: %d}}}\n", want)
}

func TestExamplesPassTheirTests(t *testing.T) {
	t.Parallel()
	for _, path := range append(glob(t, "examples/configs/*.yaml"), glob(t, "cmd/mcpproxy/starter.yaml")...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			wantNoText(t, "\n"+runCLI(t, setup{}, "test", "-c", path).wantExit(t, 0).Stdout, "\n0 passed")
		})
	}
}

func TestAnEditThatBreaksATestIsRefused(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: tested(1, 1)})
	c := p.connect(t, modern)
	line := p.expectLog(t, "reload failed", func() { p.replace(t, configName, tested(2, 1)) })
	wantText(t, line, configName+":9:", "result.version", "want 1", "got  2")
	wantVersion(c, 1)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, tested(2, 2)) })
	wantVersion(c, 2)
}

func TestAFailingTestStopsServeAndCheckButNotCall(t *testing.T) {
	t.Parallel()
	s := setup{Config: tested(2, 1)}
	wantText(t, runCLI(t, s, "serve", "--listen", "127.0.0.1:0").wantExit(t, 1).Stderr, "result.version")
	wantText(t, runCLI(t, s, "check").wantExit(t, 1).Stderr, "result.version")
	runCLI(t, s, "call", "test/version").wantExit(t, 0)
}

func TestConfigTestsLeaveLiveStateAndUpstreamsAlone(t *testing.T) {
	t.Parallel()
	const counter = `
upstreams:
  child: {type: mcp, command: no-such-program}
methods:
  test/count:
    steps: [{state: {incr: n}, as: n}]
    respond: {n: "${{ n }}"}
  test/child: {mcp: child}
tests:
  - {name: first, call: test/count, expect: {result: {n: 1}}}
  - {name: canned, call: test/child, upstreams: {child: [{result: {ok: true}}]}, expect: {result: {ok: true}}}
`
	p := startProxy(t, setup{Config: counter})
	c := p.connect(t, modern)
	c.call("test/count", "").wantResult(t, `{"n":1}`)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, counter+"# saved\n") })
	c.call("test/count", "").wantResult(t, `{"n":2}`)
}

func TestTestCommand(t *testing.T) {
	t.Parallel()
	s := setup{Config: tested(2, 1) + "  - {name: sound, call: test/version, expect: {that: result.before == 2}}\ntools:\n  idle: {respond: hi}\n"}
	path := filepath.Join(t.TempDir(), "report.xml")
	wantText(t, runCLI(t, s, "test", "--junit", path).wantExit(t, 1).Stdout, "expect: {result: {version: 1}}", "no test reaches tool idle", "1 passed, 1 failed")
	var report struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	must(t, xml.Unmarshal([]byte(readFile(t, path)), &report))
	if len(report.Cases) != 2 || report.Cases[0].Name != "the <version>" || report.Cases[1].Failure != "" {
		t.Fatalf("the report has %+v", report.Cases)
	}
	wantText(t, report.Cases[0].Failure, "want 1")
	wantText(t, runCLI(t, s, "test", "--run", "^sou").wantExit(t, 0).Stdout, "1 passed, 0 failed")
	wantText(t, runCLI(t, s, "test", "--run", "nothing").wantExit(t, 1).Stderr, "no test's name matches")
}
