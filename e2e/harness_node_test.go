package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var nodeIsRecent = sync.OnceValue(func() bool {
	return exec.Command("node", "--eval", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() == nil
})

// nodeCommand prepares a script, whose path is relative to e2e/node.
func nodeCommand(ctx context.Context, t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	node := needProgram(t, "node")
	if !nodeIsRecent() {
		missing(t, "Node 22 or later")
	}
	if _, err := os.Stat(filepath.Join("node", "node_modules")); err != nil {
		missing(t, `"npm install" in e2e/node`)
	}
	path, err := filepath.Abs(filepath.Join("node", script))
	must(t, err)
	return exec.CommandContext(ctx, node, append([]string{path}, args...)...)
}

// runNode gives a script input as JSON, and decodes what it prints.
func runNode[Output any](t *testing.T, script string, input any) (output Output) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*hangTimeout)
	defer cancel()
	cmd := nodeCommand(ctx, t, script)
	cmd.Stdin = bytes.NewReader(toJSON(input))
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "XDG_STATE_HOME="+t.TempDir())
	must(t, json.Unmarshal([]byte(runToEnd(t, cmd).wantExit(t, 0).Stdout), &output))
	return output
}

// startSDKServer runs node/server.mjs, which speaks this era alone, and gives its URL.
func startSDKServer(t *testing.T, e era) (*process, string) {
	t.Helper()
	cmd := nodeCommand(context.Background(), t, "server.mjs", e.String())
	stdin, err := cmd.StdinPipe()
	must(t, err)
	server := startProcess(t, cmd, func(*process) { _ = stdin.Close() })
	return server, server.servedURL(t)
}

// sdkSession is one connection made by node/client.mjs.
type sdkSession struct {
	// SDK is "v1" for @modelcontextprotocol/sdk; if empty, @modelcontextprotocol/client.
	SDK string `json:"sdk,omitempty"`
	// Era is "modern" or "legacy"; if empty, the client negotiates.
	Era string `json:"era,omitempty"`
	// URL and Headers are for HTTP, Command for stdio.
	URL          string            `json:"url,omitempty"`
	Headers      map[string]string `json:"headers,omitempty"`
	Command      []string          `json:"command,omitempty"`
	Capabilities json.RawMessage   `json:"capabilities,omitempty"`
	// Answers maps a question's method, such as elicitation/create, to the replies to give, in order.
	Answers map[string][]json.RawMessage `json:"answers,omitempty"`
	Ops     []sdkOp                      `json:"ops,omitempty"`
}

// sdkOp is one thing that a session does.
type sdkOp struct {
	// Op is request, notify, listTools or the like for another list, callTool, listen (Params is the filter), waitFor (a notification
	// with this Method) or writeFile (Params has path and text).
	Op     string          `json:"op"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	// Progress asks for progress notifications.
	Progress bool `json:"progress,omitempty"`
}

func sdkRequest(method, params string) sdkOp {
	return sdkOp{Op: "request", Method: method, Params: []byte(params)}
}

func sdkTool(name, arguments string) sdkOp {
	return sdkOp{Op: "callTool", Params: []byte(toolParams(name, arguments))}
}

// sdkReport is what a session saw.
type sdkReport struct {
	ProtocolVersion      era
	Server, Capabilities json.RawMessage
	// Outcomes has one entry for each op.
	Outcomes []struct {
		reply
		Questions []message
	}
	// Faults are complaints of the SDK that belong to no op.
	Faults []string
}

// runSDK runs sessions side by side. A fault in any of them fails the test.
func runSDK(t *testing.T, sessions ...sdkSession) []sdkReport {
	t.Helper()
	reports := runNode[[]sdkReport](t, "client.mjs", sessions)
	for _, report := range reports {
		for _, fault := range report.Faults {
			t.Errorf("the SDK reported: %s", fault)
		}
	}
	return reports
}

// session points the SDK at a new proxy over this wire, and gives that proxy's folder. Over stdio the SDK
// starts the proxy, without s.Env.
func (w wire) session(t *testing.T, s setup) (sdkSession, folder) {
	t.Helper()
	if !w.stdio {
		p := startProxy(t, s)
		return sdkSession{Era: w.era.String(), URL: p.URL}, p.folder
	}
	cmd := s.command(t.Context(), t, "serve", "--stdio")
	dir := folder(cmd.Dir)
	return sdkSession{Era: w.era.String(), Command: append(cmd.Args, "-c", dir.path(configName))}, dir
}
