package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestNestingFarPastTheLimitNamesIt(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, setup{Config: quirksConfig})
		text := strings.Replace(c.encode("41", "test/echo", `{"a":0}`), `"a":0`, `"a":`+strings.Repeat("[", 50_000)+strings.Repeat("]", 50_000), 1)
		r := c.send(text).reply(t)
		wantRefusal(t, r, "server.limits.depth")
		wantEqual(t, "the id", string(r.ID), "41")
	})
}

func TestLoopsCannotFillMemory(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: `
server: {limits: {memory: 64MiB}}
methods:
  test/double:
    steps:
      - let: {text: x}
      - each: {in: "${{ 1..params.n }}", name: i, steps: [{let: {text: "${{ text }}${{ text }}"}}]}
    respond: {size: "${{ len(text) }}"}
  test/collect:
    steps:
      - each: {in: "${{ 1..params.n }}", name: i, steps: [{let: {row: {text: "${{ repeat('x', 10000 + i) }}"}}}]}
        as: rows
    respond: {size: "${{ len(rows) }}"}
`})
	c := p.connect(t, modern)
	c.call("test/double", `{"n":20}`).wantResult(t, `{"size":1048576}`)
	c.call("test/double", `{"n":28}`).wantError(t, 503, "server.limits.memory")
	c.call("test/collect", `{"n":100}`).wantResult(t, `{"size":100}`)
	wantRefusal(t, c.call("test/collect", `{"n":10000}`), "server.limits.memory")
}

func TestAFullCacheEvictsAndServesOn(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	g.open()
	c := startProxy(t, g.setup(`
server: {limits: {cache_bytes: 1MiB}}
tools:
  page: {cache: 1h, http: {upstream: gate, path: /}, respond: "${{ repeat('0123456789', params.tens) }}"}
`)).connect(t, modern)
	fetches := func(pages, size int) int64 {
		before := g.arrived.Load()
		for i := range 2 * pages {
			wantText(t, string(c.tool("page", fmt.Sprintf(`{"n":%d,"tens":%d}`, i%pages, size/10)).Result), strings.Repeat("0123456789", size/10))
		}
		return g.arrived.Load() - before
	}
	wantEqual(t, "the fetches of pages that fit", fetches(10, 1000), 10)
	if n := fetches(300, 10_000); n < 495 {
		t.Errorf("3 MB of pages were read twice with %d fetches", n)
	}
	wantEqual(t, "the fetches of a page larger than the cache", fetches(1, 2<<20), 2)
}
