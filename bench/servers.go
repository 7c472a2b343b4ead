package main

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"mcpproxy/bench/peers/work"
)

//go:embed configs/*.yaml
var configs embed.FS

// production names the proxy with API keys, metrics and the log on.
const production, apiKey = "proxy-prod", "a-key-for-the-benchmark-0123456789"

// baseline names the column of an earlier build of the proxy.
const baseline = "baseline"

// A server is one column of the report.
type server struct {
	name string
	// pkg is the main package of a peer; empty for the proxy.
	pkg string
	env []string
	// key, unless empty, is the API key that it demands over HTTP.
	key string
	// layer, unless empty, names a file in configs/ that goes on top of local.yaml. Such a server only runs the search.
	layer string
	// binary is empty until it is built.
	binary string
}

// servers lists the columns. The first is the one that the goals are about.
func servers() []server {
	quiet := []string{"MCPPROXY_LOG__LEVEL=warn"}
	return []server{
		{name: "proxy", env: quiet},
		{name: "proxy-logging"},
		{name: production, key: apiKey, env: []string{"MCPPROXY_AUTH__API_KEYS__BENCH=" + apiKey, "MCPPROXY_ADMIN__LISTEN=127.0.0.1:0"}},
		{name: "proxy-rules", env: quiet, layer: "rules"},
		{name: "proxy-flow", env: quiet, layer: "flow"},
		{name: "mcp-go", pkg: "./peers/mcpgo"},
		{name: "go-sdk", pkg: "./peers/gosdk"},
	}
}

func (s server) isPeer() bool { return s.pkg != "" }

// runs reports whether the server takes part in a workload.
func (s server) runs(w workload) bool {
	return w.except != s.name && (s.layer == "" || w.app == "local" && (w.tool == "search" || w.method != ""))
}

// build compiles the server into dir. Columns that share a program share its binary.
func (s *server) build(ctx context.Context, dir string) error {
	module, pkg := ".", s.pkg
	if !s.isPeer() {
		module, pkg = "..", "./cmd/mcpproxy"
	}
	s.binary = filepath.Join(dir, filepath.Base(pkg))
	cmd := exec.CommandContext(ctx, "go", "build", "-C", module, "-o", s.binary, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s (run this as `go run -C bench .`): %w\n%s", s.name, err, out)
	}
	return nil
}

// args gives the command line that serves a workload at addr, or on stdio if addr is empty.
// A config file that it needs is written to dir.
func (s server) args(w workload, addr, dir string) ([]string, error) {
	if s.isPeer() {
		return []string{"-app", w.app, "-listen", addr, fmt.Sprint("-sessions=", w.legacy), fmt.Sprint("-stream=", w.progress != nil)}, nil
	}
	args := []string{"serve", "--stdio"}
	if addr != "" {
		args = []string{"serve", "--listen", addr}
	}
	for _, name := range strings.Fields(w.app + " " + s.layer) {
		path, err := writeConfig(name, dir)
		if err != nil {
			return nil, err
		}
		args = append(args, "-c", path)
	}
	return args, nil
}

func writeConfig(app, dir string) (string, error) {
	name := app + ".yaml"
	source, err := template.New(name).Delims("<%", "%>").ParseFS(configs, "configs/"+name)
	if err != nil {
		return "", err
	}
	var config bytes.Buffer
	if err := source.Execute(&config, work.Catalogue()); err != nil {
		return "", err
	}
	// The proxy watches its config's folder, so the logs must be written elsewhere.
	if dir, err = os.MkdirTemp(dir, "config"); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, config.Bytes(), 0o600)
}
