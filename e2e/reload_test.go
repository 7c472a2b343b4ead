package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// quietPeriod is how long a test gives the proxy to do something that it should not do.
const quietPeriod = time.Second

// versioned is a config whose test/version gives n twice: before a pause and after it.
func versioned(n int) string {
	return fmt.Sprintf(`
methods:
  test/version:
    steps:
      - let: {before: %[1]d}
      - sleep: 2ms
    respond: {before: "${{ before }}", version: %[1]d}
`, n)
}

func wantVersion(c *client, n int) {
	c.t.Helper()
	c.call("test/version", "").wantResult(c.t, fmt.Sprintf(`{"version":%d}`, n))
}

// waitVersion calls until version n answers. No call on the way may fail.
func waitVersion(c *client, n int) {
	c.t.Helper()
	want := fmt.Sprintf(`{"version":%d}`, n)
	waitUntil(c.t, want, func() bool {
		return holds(decode(c.call("test/version", "").wantResult(c.t, `{}`).Result), decode([]byte(want)))
	})
}

func TestEveryWayOfSavingReloads(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(*testing.T, folder, string){
		"in place":  func(t *testing.T, dir folder, text string) { dir.write(t, configName, text) },
		"by rename": func(t *testing.T, dir folder, text string) { dir.replace(t, configName, text) },
		"deleted, then written": func(t *testing.T, dir folder, text string) {
			must(t, os.Remove(dir.path(configName)))
			time.Sleep(200 * time.Millisecond)
			dir.write(t, configName, text)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startProxy(t, setup{Config: versioned(0)})
			c := p.connect(t, legacy)
			for n := 1; n <= 4; n++ {
				save(t, p.folder, versioned(n))
				waitVersion(c, n)
			}
		})
	}
}

// Kubernetes updates a mounted ConfigMap by pointing the link ..data at a new folder and removing the old one.
func TestConfigMapSwapsReload(t *testing.T) {
	t.Parallel()
	needUnix(t)
	dir := folder(t.TempDir())
	publish := func(n int) {
		target := fmt.Sprintf("..v%d", n)
		dir.write(t, target+"/"+configName, versioned(n))
		must(t, os.Symlink(target, dir.path("..data_tmp")))
		must(t, os.Rename(dir.path("..data_tmp"), dir.path("..data")))
		must(t, os.RemoveAll(dir.path(fmt.Sprintf("..v%d", n-1))))
	}
	publish(0)
	must(t, os.Symlink("..data/"+configName, dir.path(configName)))
	c := startProxy(t, setup{Dir: dir}).connect(t, modern)
	for n := 1; n <= 15; n++ {
		publish(n)
		waitVersion(c, n)
	}
}

func TestLastGoodConfigOutlivesABadSave(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: versioned(0)})
	c := p.connect(t, legacy)
	for n, bad := range []struct{ text, reason string }{
		{"", "empty"}, // also what a truncated file is until its writer goes on
		{"methods: [unclosed", configName + ":1"},
		{"methods:\n  test/version:\n    respnd: {}\n", "respnd"},
		{"methods:\n  test/version:\n    respond: ${{ nobody }}\n", "nobody"},
	} {
		wantText(t, p.expectLog(t, "reload failed", func() { p.write(t, configName, bad.text) }), bad.reason)
		wantVersion(c, n)
		p.expectLog(t, "reloaded", func() { p.write(t, configName, versioned(n+1)) })
		wantVersion(c, n+1)
	}
}

func TestSameBytesDoNotReload(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: versioned(0)})
	p.replace(t, configName, versioned(0))
	p.write(t, "unrelated.yaml", "methods: [")
	time.Sleep(quietPeriod)
	wantNoText(t, p.log.String(), `"reloaded"`, `"reload failed"`)

	p.expectLog(t, "reloaded", func() { p.replace(t, configName, versioned(1)) })
}

func TestReferencedFilesReload(t *testing.T) {
	t.Parallel()
	var token atomic.Value
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		token.Store(r.Header.Get("X-Token"))
	}))
	t.Cleanup(upstream.Close)
	p := startProxy(t, setup{
		Config: `
include: ["conf.d/*.yaml"]
secrets:
  token: {file: secrets/token}
upstreams:
  api: {type: http, url: "` + upstream.URL + `", headers: {X-Token: "${{ secrets.token }}"}}
methods:
  test/data:
    respond: ${{ file("data/stock.json") }}
  test/schema:
    params: {$ref: schemas/params.json}
    respond: ${{ params }}
  test/secret:
    http: {upstream: api, path: /}
    respond: {}
`,
		Files: map[string]string{
			"conf.d/a.yaml":       versioned(0),
			"data/stock.json":     `{"left":1}`,
			"schemas/params.json": `{"type":"object","properties":{"size":{"type":"integer","default":1}}}`,
			"secrets/token":       "first-token\n",
		},
	})
	c := p.connect(t, modern)
	change := func(name, text string) { p.expectLog(t, "reloaded", func() { p.replace(t, name, text) }) }

	change("conf.d/a.yaml", versioned(1))
	wantVersion(c, 1)

	change("conf.d/b.yaml", "methods: {test/added: {respond: {added: true}}}")
	c.call("test/added", "").wantResult(t, `{"added":true}`)
	p.expectLog(t, "reloaded", func() { must(t, os.Remove(p.path("conf.d/b.yaml"))) })
	c.call("test/added", "").wantError(t, -32601)

	change("data/stock.json", `{"left":2}`)
	c.call("test/data", "").wantResult(t, `{"left":2}`)

	change("schemas/params.json", `{"type":"object","properties":{"size":{"type":"integer","default":2}}}`)
	c.call("test/schema", "").wantResult(t, `{"size":2}`)

	c.call("test/secret", "").wantResult(t, `{}`)
	wantEqual(t, "the token", token.Load(), "first-token")
	change("secrets/token", "second-token\n")
	c.call("test/secret", "").wantResult(t, `{}`)
	wantEqual(t, "the token", token.Load(), "second-token")
	wantNoText(t, p.log.String(), "first-token", "second-token")
}

func TestFileThatWasMissingReloads(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: versioned(0)})
	wantText(t, p.expectLog(t, "reload failed", func() { p.replace(t, configName, "include: [later/more.yaml]") }), "more.yaml")
	p.write(t, "later/more.yaml", versioned(1))
	waitVersion(p.connect(t, modern), 1)
}

func TestRunningCallStaysOnItsConfig(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	p := startProxy(t, g.setup(""))
	c := p.connect(t, modern)
	call := c.start("test/held", `{"tag":"old"}`)
	g.waitArrived(t, 1)

	p.expectLog(t, "reloaded", func() { p.replace(t, configName, versioned(1)) })
	c.call("test/held", "").wantError(t, -32601)
	g.open()
	call.reply(t).wantResult(t, `{"tag":"old"}`)
}

func TestTwoHundredReloadsUnderLoad(t *testing.T) {
	t.Parallel()
	needUnix(t)
	p := startProxy(t, setup{Config: versioned(0)})

	var callers sync.WaitGroup
	var finished atomic.Bool
	defer callers.Wait()
	defer finished.Store(true)
	for _, e := range []era{modern, legacy, modern, legacy} {
		c := p.connect(t, e)
		callers.Go(func() {
			seen := map[any]bool{}
			for !finished.Load() {
				r, err := c.start("test/version", "").tryReply()
				result, _ := decode(r.Result).(map[string]any)
				if err != nil || result["version"] == nil || result["version"] != result["before"] {
					t.Errorf("a call failed during reloads: %v %s", err, toJSON(r))
					return
				}
				seen[result["version"]] = true
			}
			if len(seen) < 2 {
				t.Errorf("a caller saw %d versions, so the load did not overlap the reloads", len(seen))
			}
		})
	}

	c, live := p.connect(t, modern), 0
	for n := 1; n <= 200; n++ {
		save := func(text string) {
			p.replace(t, configName, text)
			// The watcher lets each save settle; leaving all 200 to it would only add waiting.
			if n%7 != 0 {
				must(t, p.cmd.Process.Signal(syscall.SIGHUP))
			}
		}
		if n%5 == 0 {
			typo := fmt.Sprintf("typo%d", n)
			save(versioned(n) + typo + ": true\n")
			waitUntil(t, "the log to name "+typo, func() bool {
				return strings.Contains(strings.Join(p.log.lines("reload failed"), ""), typo)
			})
			wantVersion(c, live)
			continue
		}
		save(versioned(n))
		waitVersion(c, n)
		live = n
	}
}
