package mcp_test

import (
	"os"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream/internal/upstreamtest"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/pool"
)

// running is false for a zombie too: in a container nobody may reap an orphan.
func running(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestWholeGroupEnds(t *testing.T) {
	for _, cause := range []string{"close", "removal", "death"} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			s := childSpec("scripted")
			s.Config.Command, s.Config.Args = "sh", []string{"-c", `"$0"; true`, s.Config.Command}
			p := newPool(t, pool.Options{})
			set := acquire(t, p, s)
			server, stubborn := pidOf(t, set.MCP["up"], custom("pid", "{}")), pidOf(t, set.MCP["up"], custom("fork", "{}"))
			if !running(server) || !running(stubborn) {
				t.Fatal("they never ran")
			}
			switch cause {
			case "close":
				mustCall(t, set.MCP["up"].(*mcp.Client), custom("deafen", "{}"))
				p.Close()
			case "removal":
				set.Release()
			case "death":
				_, err := set.MCP["up"].Call(t.Context(), custom("die", "{}"))
				_ = upstreamtest.WantFailure(t, err, protocol.CodeUnavailable)
			}
			upstreamtest.Eventually(t, "the group is gone", func() bool { return !running(server) && !running(stubborn) })
		})
	}
}
