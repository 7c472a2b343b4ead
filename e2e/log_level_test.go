package e2e

import (
	"fmt"
	"testing"
)

func TestLogLevelHoldsOutsideCalls(t *testing.T) {
	t.Parallel()
	for name, stdio := range map[string]bool{"http": false, "stdio": true} {
		t.Run(name, func(t *testing.T) {
			p, c := wire{legacy, stdio}.start(t, setup{Config: exposingMCP(statefulChild(t, legacy))})
			waitUntil(t, "the tool log_late", func() bool {
				return c.tool("log_late", fmt.Sprintf(`{"after":%q}`, p.path("now"))).Error == nil
			})
			c.call("logging/setLevel", `{"level":"warning"}`).wantResult(t, `{}`)
			notices := c.listen("")
			p.write(t, "now", "")
			m := notices.next(t)
			for m.Method != "notifications/message" { // list changes may come first
				m = notices.next(t)
			}
			wantJSON(t, m.Params, `{"level":"error"}`)
		})
	}
}
