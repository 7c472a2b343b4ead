package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"mcpproxy/bench/peers/work"
)

// The resources in a small and in a large API. Each has three operations.
const smallAPI, largeAPI = 4, 1000

// A command is a run of the proxy that ends by itself.
type command struct {
	args []string
	// size is the number of names that the loops in its files run over.
	size int
	// want is part of what it must print.
	want string
}

func commands() (list []workload) {
	for _, size := range []struct {
		suffix string
		n      int
	}{{"", smallAPI}, {"-large", largeAPI}} {
		add := func(name, title string, count int, want string, args ...string) {
			list = append(list, workload{name: name + size.suffix, title: fmt.Sprint(count, " ", title), command: &command{args, size.n, want}})
		}
		last, operations := work.Catalogue()[size.n-1], 3*size.n
		add("check", "tools", size.n, ": ok", "check", "-c", "catalogue.yaml")
		add("check-openapi", "operations", operations, ": ok", "check", "-c", "mock.yaml")
		add("import-openapi", "operations", operations, last, "import", "openapi", "openapi.json")
		add("import-postman", "requests", operations, last, "import", "postman", "postman.json")
	}
	return list
}

// measureCommand is measure for a command: each round is one run.
func (r testbed) measureCommand(ctx context.Context, c *command, servers []server, rounds int) []series {
	dir, err := os.MkdirTemp(r.dir, "command")
	for _, name := range []string{"catalogue.yaml", "mock.yaml", "openapi.json", "postman.json"} {
		if err == nil {
			err = expand(filepath.Join(dir, name), work.Catalogue()[:c.size])
		}
	}
	row := make([]series, len(servers))
	for i, s := range servers {
		row[i] = series{server: s, err: err}
	}
	for range rounds {
		for i := range row {
			if row[i].err == nil {
				row[i].err = r.runCommand(ctx, c, dir, &row[i])
			}
		}
	}
	return row
}

// runCommand adds one run to a series.
func (r testbed) runCommand(ctx context.Context, c *command, dir string, s *series) error {
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, s.server.binary, c.args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, r.env(s.server), &output, &output
	start := time.Now()
	if err := r.cores.startServer(cmd); err != nil {
		return err
	}
	err := cmd.Wait()
	elapsed := time.Since(start)
	if err == nil && !bytes.Contains(output.Bytes(), []byte(c.want)) {
		err = errors.New("its output lacks " + c.want)
	}
	if err != nil {
		return fmt.Errorf("%w; it printed %.500s", err, output.Bytes())
	}
	used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	s.samples = append(s.samples, sample{perCall: used, p99: elapsed, busy: ratio(used, elapsed)})
	s.peak = max(s.peak, peakMemoryAtExit(cmd.ProcessState))
	return nil
}
