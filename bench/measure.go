package main

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// A sample is one round on one server.
type sample struct {
	// perCall is the server's CPU for one call, and p99 the time within which 99% of the calls were answered.
	perCall, p99 time.Duration
	// busy is the share of the round for which the server was on its core.
	busy float64
}

// A series is all the rounds of one workload on one server. It has no samples if the server failed or can't do it.
type series struct {
	server  server
	samples []sample
	// peak is the most memory that the server had resident, in bytes.
	peak int64
	err  error
}

// quantile sorts values, and gives the one that a share of them come before.
func quantile[T cmp.Ordered](values []T, share float64) T {
	slices.Sort(values)
	return values[int(share*float64(len(values)))]
}

// median gives a figure of the middle round, or the higher of the middle two.
func median[T cmp.Ordered](s series, figure func(sample) T) T {
	var values []T
	for _, round := range s.samples {
		values = append(values, figure(round))
	}
	return quantile(values, 0.5)
}

func (s series) perCall() time.Duration {
	return median(s, func(r sample) time.Duration { return r.perCall })
}
func (s series) p99() time.Duration { return median(s, func(r sample) time.Duration { return r.p99 }) }
func (s series) busy() float64      { return median(s, func(r sample) float64 { return r.busy }) }

// measure runs a workload on each server. They take turns, round by round, so that a noisy moment touches them all.
// A first round, which is not counted, warms them up.
func (r testbed) measure(ctx context.Context, w workload, servers []server, rounds int, duration time.Duration) []series {
	if w.command != nil {
		return r.measureCommand(ctx, w.command, servers, rounds)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	row := make([]series, len(servers))
	running := make([]*process, len(servers))
	for i, s := range servers {
		row[i].server = s
		if !s.runs(w) {
			continue
		}
		if running[i], row[i].err = r.start(ctx, s, w); row[i].err == nil {
			defer running[i].stop()
		}
	}
	for round := range 1 + rounds {
		for turn := range servers {
			i := (turn + round) % len(servers)
			if running[i] == nil || row[i].err != nil {
				continue
			}
			if got, err := running[i].round(duration); err != nil {
				row[i].samples, row[i].err = nil, running[i].withLog(err)
			} else if round > 0 {
				row[i].samples = append(row[i].samples, got)
			}
		}
	}
	for i, p := range running {
		if row[i].samples != nil {
			row[i].peak, row[i].err = peakMemory(p.cmd.Process.Pid)
		}
	}
	return row
}

// round keeps every caller calling for a while, and lets the last calls end, so that all the CPU time that it counts
// belongs to calls that it counts.
func (p *process) round(duration time.Duration) (sample, error) {
	before, err := cpuTime(p.cmd.Process.Pid)
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	var group sync.WaitGroup
	errs, waits := make([]error, len(p.callers)), make([][]time.Duration, len(p.callers))
	for i, c := range p.callers {
		group.Go(func() {
			for sent := time.Since(start); ; {
				errs[i] = c.call()
				answered := time.Since(start)
				waits[i], sent = append(waits[i], answered-sent), answered
				if errs[i] != nil || answered >= duration {
					return
				}
			}
		})
	}
	group.Wait()
	elapsed := time.Since(start)
	after, err := cpuTime(p.cmd.Process.Pid)
	if err := cmp.Or(cmp.Or(errs...), err); err != nil {
		return sample{}, err
	}
	used, calls := after-before, slices.Concat(waits...)
	return sample{perCall: used / time.Duration(len(calls)), p99: quantile(calls, 0.99), busy: float64(used) / float64(elapsed)}, p.clearLog()
}
