package e2e

import (
	"strings"
	"testing"
)

func TestTimezonesNeedNoFiles(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: `
methods: {a/hour: {respond: {hour: "${{ date('2026-07-01T12:00:00Z').In(timezone(params.zone)).Hour() }}"}}}
triggers: {nightly: {cron: "0 3 * * *", timezone: Europe/Paris, steps: [{state: {incr: runs}}]}}
`})
	p.connect(t, modern).call("a/hour", `{"zone":"Europe/Paris"}`).wantResult(t, `{"hour":14}`)
	// A test can't hide this machine's zone files, so it looks for the binary's own: each starts with TZif.
	if !strings.Contains(readFile(t, binary), "Europe/ParisTZif") {
		t.Error("the binary has no zones of its own")
	}
}
