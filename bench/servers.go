package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// The columns that the report treats apart: the one that the goals are about, the proxy with API keys, metrics and the
// log on, an earlier build of the proxy, and the least that any server on net/http can cost.
const subject, production, baseline, floor = "proxy", "proxy-prod", "baseline", "net/http"

const apiKey = "a-key-for-the-benchmark-0123456789"

// A program is what one or more columns run.
type program interface {
	// build gives the path of its binary, which it may put in dir.
	build(ctx context.Context, dir string) (string, error)
	// args gives the command line that serves a workload at addr, or on stdio if addr is empty.
	args(r testbed, w workload, addr string) ([]string, error)
}

// A server is one column of the report.
type server struct {
	name    string
	program program
	// peer means that the proxy's ratio may be taken against it.
	peer bool
	// only names the workloads that it runs; nil means all.
	only []string
	// optional means that it runs only if -servers names it.
	optional bool
	env      []string
	// key, unless empty, is the API key that it demands over HTTP.
	key string
	// binary is empty until it is built.
	binary string
}

func quietProxy(name string) server {
	return server{name: name, program: proxy{}, env: []string{"MCPPROXY_LOG__LEVEL=warn"}}
}

// layeredProxy has a file of configs/ on top of local.yaml, and only runs the search.
func layeredProxy(layer string) server {
	s := quietProxy("proxy-" + layer)
	s.program, s.optional, s.only = proxy{layer: layer}, true, []string{"tool", "method", "legacy", "stdio"}
	return s
}

func servers() []server {
	return []server{
		{name: floor, program: handWritten("./peers/bare"), only: []string{"tool", "method", "rest", "forward", "legacy"}},
		quietProxy(subject),
		{name: "proxy-logging", program: proxy{}},
		{name: production, program: proxy{}, key: apiKey,
			env: []string{"MCPPROXY_AUTH__API_KEYS__BENCH=" + apiKey, "MCPPROXY_ADMIN__LISTEN=127.0.0.1:0"}},
		layeredProxy("rules"),
		layeredProxy("flow"),
		{name: "mcp-go", program: handWritten("./peers/mcpgo"), peer: true},
		{name: "go-sdk", program: handWritten("./peers/gosdk"), peer: true},
		{name: "toolbox", program: toolbox{}, peer: true, only: []string{"rest", "reply"}},
	}
}

// runs reports whether the server takes part in a workload.
func (s server) runs(w workload) bool {
	return w.except != s.name && (s.only == nil || slices.Contains(s.only, w.name))
}

// proxy is mcpproxy. Layer, unless empty, names a file in configs/ that goes on top of a workload's own.
type proxy struct{ layer string }

func (proxy) build(ctx context.Context, dir string) (string, error) {
	return goBuild(ctx, "..", "./cmd/mcpproxy", dir)
}

func (p proxy) args(r testbed, w workload, addr string) ([]string, error) {
	args := []string{"serve", "--stdio"}
	if addr != "" {
		args = []string{"serve", "--listen", addr}
	}
	files, err := r.writeConfigs(w.app + " " + p.layer)
	return slices.Concat(args, w.flags, files), err
}

// handWritten is the main package of a server under peers/.
type handWritten string

func (h handWritten) build(ctx context.Context, dir string) (string, error) {
	return goBuild(ctx, ".", string(h), dir)
}

func (handWritten) args(_ testbed, w workload, addr string) ([]string, error) {
	return []string{"-app", w.app, "-listen", addr, fmt.Sprint("-sessions=", w.legacy), fmt.Sprint("-stream=", w.progress != nil)}, nil
}

func goBuild(ctx context.Context, module, pkg, dir string) (string, error) {
	binary := filepath.Join(dir, filepath.Base(pkg))
	cmd := exec.CommandContext(ctx, "go", "build", "-C", module, "-o", binary, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s (run this as `go run -C bench .`): %w\n%s", pkg, err, out)
	}
	return binary, nil
}

// toolbox is Google's MCP Toolbox, from its makers' npm package.
type toolbox struct{}

const toolboxDir = "peers/toolbox"

// build gives the Go binary inside the package, since the script that starts it would be measured in its place.
func (toolbox) build(ctx context.Context, _ string) (string, error) {
	binary := filepath.Join(toolboxDir, "node_modules/@toolbox-sdk/server-linux-x64/bin/toolbox")
	if _, err := exec.LookPath(binary); err == nil {
		return binary, nil
	}
	install := exec.CommandContext(ctx, "npm", "install", "--no-audit", "--no-fund")
	install.Dir = toolboxDir
	if out, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("installing the Toolbox: %w\n%s", err, out)
	}
	return exec.LookPath(binary)
}

func (toolbox) args(_ testbed, w workload, addr string) ([]string, error) {
	host, port, err := net.SplitHostPort(addr)
	return []string{"--config", filepath.Join(toolboxDir, w.app+".yaml"), "--address", host, "--port", port,
		"--log-level", "warn", "--disable-reload", "--disable-version-check"}, err
}
