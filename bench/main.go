// Command bench prints the CPU that a call costs in mcpproxy, and in hand-written servers that do the same work.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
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
	alone := flag.Bool("features", false, "time the proxy's features and commands, which have no peers")
	only := flag.String("only", "", "run the workloads whose name matches this `pattern`, a regular expression")
	columns := flag.String("servers", "", "run the servers whose name matches this `pattern`")
	binary := flag.String("binary", "", "measure the mcpproxy at this `path`, absolute or from bench/, instead of building one")
	earlier := flag.String("baseline", "", "also measure the mcpproxy at this `path`, such as a build from before a change")
	flag.IntVar(&o.rounds, "rounds", 11, "rounds for each server, after one to warm up")
	flag.DurationVar(&o.duration, "duration", 250*time.Millisecond, "length of a round")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose workloads with -only", flag.Arg(0))
	case o.rounds < 1 || o.rounds > maxRounds:
		return o, fmt.Errorf("-rounds must be from 1 to %d", maxRounds)
	case o.duration < minDuration || o.duration > maxDuration:
		return o, fmt.Errorf("-duration must be from %v to %v", minDuration, maxDuration)
	}
	all := workloads()
	if *alone {
		// Commands go first, while this process is smaller than they are: see peakMemoryAtExit.
		all, *columns = append(commands(), features()...), cmp.Or(*columns, "^"+subject+"$")
	}
	if o.workloads, err = choose(all, *only, func(w workload) string { return w.name }); err != nil {
		return o, fmt.Errorf("-only: %w", err)
	}
	if o.servers, err = choose(servers(), *columns, func(s server) string { return s.name }); err != nil {
		return o, fmt.Errorf("-servers: %w", err)
	}
	o.servers = slices.DeleteFunc(o.servers, func(s server) bool {
		_, isProxy := s.program.(proxy)
		return s.optional && *columns == "" || *alone && !isProxy || !slices.ContainsFunc(o.workloads, s.runs)
	})
	for i, s := range o.servers {
		if _, isProxy := s.program.(proxy); isProxy {
			o.servers[i].binary = *binary
		}
	}
	if *earlier != "" {
		s := quietProxy(baseline)
		s.binary = *earlier
		o.servers = append(o.servers, s)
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

// build gives each server the absolute path of its binary.
func build(ctx context.Context, servers []server, dir string) (err error) {
	for i := range servers {
		s := &servers[i]
		if s.binary == "" {
			if s.binary, err = s.program.build(ctx, dir); err != nil {
				return fmt.Errorf("%s, which -servers can leave out: %w", s.name, err)
			}
		}
		if s.binary, err = filepath.Abs(s.binary); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, o options) (err error) {
	dir, err := os.MkdirTemp("", "mcpproxy-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	r, err := newTestbed(dir)
	if err != nil {
		return err
	}
	defer r.close()
	if err := build(ctx, o.servers, dir); err != nil {
		return err
	}
	if err := r.cores.pinLoad(); err != nil {
		return err
	}

	fmt.Printf("%s on %s; servers on core %d, load and upstreams on core %d.\n", runtime.Version(), runtime.GOARCH, r.cores.server, r.cores.load)
	var failures []error
	var t table
	for _, w := range o.workloads {
		row := r.measure(ctx, w, o.servers, o.rounds, o.duration)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		unit, caption := time.Microsecond, fmt.Sprintf("CPU per call in µs: the median of %d rounds of %v, with %d calls in flight.", o.rounds, o.duration, callers)
		if w.command != nil {
			unit, caption = time.Millisecond, fmt.Sprintf("CPU per command in ms, with its time on the clock under p99: the median of %d runs.", o.rounds)
		}
		if t.unit != unit {
			t = table{o.servers, unit}
			fmt.Printf("\n%s\n\n%s", caption, t.heading())
		}
		fmt.Print(t.row(w, row))
		for _, s := range row {
			if s.err != nil {
				failures = append(failures, fmt.Errorf("%s on %s: %w", w.name, s.server.name, s.err))
			}
		}
	}
	fmt.Print(legend)
	return errors.Join(failures...)
}
