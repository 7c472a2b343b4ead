// Command bench prints the CPU that a call costs in mcpproxy, and in hand-written servers that do the same work.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxRounds                = 25
	minDuration, maxDuration = 10 * time.Millisecond, 10 * time.Second
)

type options struct {
	workloads []workload
	servers   []server
	rounds    int
	duration  time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	o, err := parseFlags()
	if err == nil {
		err = run(ctx, o)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options, err error) {
	only := flag.String("only", "", "run the workloads whose name matches this `pattern`, a regular expression")
	columns := flag.String("servers", "", "run the servers whose name matches this `pattern`")
	binary := flag.String("binary", "", "measure the mcpproxy at this `path`, absolute or from bench/, instead of building one")
	earlier := flag.String("baseline", "", "also measure the mcpproxy at this `path`, such as a build from before a change")
	flag.IntVar(&o.rounds, "rounds", 5, "rounds for each server, after one to warm up")
	flag.DurationVar(&o.duration, "duration", 600*time.Millisecond, "length of a round")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose workloads with -only", flag.Arg(0))
	case o.rounds < 1 || o.rounds > maxRounds:
		return o, fmt.Errorf("-rounds must be from 1 to %d", maxRounds)
	case o.duration < minDuration || o.duration > maxDuration:
		return o, fmt.Errorf("-duration must be from %v to %v", minDuration, maxDuration)
	}
	if o.workloads, err = choose(workloads(), *only, func(w workload) string { return w.name }); err != nil {
		return o, fmt.Errorf("-only: %w", err)
	}
	if o.servers, err = choose(servers(), *columns, func(s server) string { return s.name }); err != nil {
		return o, fmt.Errorf("-servers: %w", err)
	}
	for i, s := range o.servers {
		if !s.isPeer() {
			o.servers[i].binary = *binary
		}
	}
	if *earlier != "" {
		o.servers = append(o.servers, server{name: baseline, env: servers()[0].env, binary: *earlier})
	}
	return o, nil
}

func choose[T any](all []T, pattern string, name func(T) string) ([]T, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	var names []string
	chosen := slices.DeleteFunc(all, func(item T) bool {
		names = append(names, name(item))
		return !re.MatchString(name(item))
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%q matches none of %s", pattern, strings.Join(names, ", "))
	}
	return chosen, nil
}

func run(ctx context.Context, o options) (err error) {
	var r testbed
	if r.cores, err = findCores(); err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp("", "mcpproxy-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()
	for i, s := range o.servers {
		if s.binary == "" {
			if err := o.servers[i].build(ctx, r.dir); err != nil {
				return err
			}
		}
	}
	if err := r.cores.pinLoad(); err != nil {
		return err
	}
	upstream := httptest.NewServer(upstreams())
	defer upstream.Close()
	r.upstream = upstream.URL

	fmt.Printf("CPU per call in µs: the median of %d rounds of %v, with %d calls in flight.\n", o.rounds, o.duration, callers)
	fmt.Printf("%s on %s; servers on core %d, load and upstreams on core %d.\n\n", runtime.Version(), runtime.GOARCH, r.cores.server, r.cores.load)
	fmt.Print(heading(o.servers))
	var failures []error
	for _, w := range o.workloads {
		row := r.measure(ctx, w, o.servers, o.rounds, o.duration)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		fmt.Print(reportRow(w, row))
		for _, s := range row {
			if s.err != nil {
				failures = append(failures, fmt.Errorf("%s on %s: %w", w.name, s.server.name, s.err))
			}
		}
	}
	fmt.Print(legend)
	return errors.Join(failures...)
}
