package main

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A sample is one round on one server.
type sample struct {
	perCall time.Duration
	// busy is the share of the round for which the server was on its core.
	busy float64
}

// A series is all the rounds of one workload on one server. It has no samples if the server failed or can't do it.
type series struct {
	server server
	// samples are sorted by CPU per call.
	samples []sample
	err     error
}

// median is the middle round, or the slower of the middle two.
func (s series) median() sample { return s.samples[len(s.samples)/2] }

// spread is the range of the rounds, as a share of the median.
func (s series) spread() float64 {
	return float64(s.samples[len(s.samples)-1].perCall-s.samples[0].perCall) / float64(s.median().perCall)
}

// measure runs a workload on each server. They take turns, round by round, so that a noisy moment touches them all.
// A first round, which is not counted, warms them up.
func (r testbed) measure(ctx context.Context, w workload, servers []server, rounds int, duration time.Duration) []series {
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
	for _, s := range row {
		slices.SortFunc(s.samples, func(a, b sample) int { return cmp.Compare(a.perCall, b.perCall) })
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
	var calls atomic.Int64
	var group sync.WaitGroup
	errs := make([]error, len(p.callers))
	for i, c := range p.callers {
		group.Go(func() {
			for more := true; more; more = errs[i] == nil && time.Since(start) < duration {
				errs[i] = c.call()
				calls.Add(1)
			}
		})
	}
	group.Wait()
	elapsed := time.Since(start)
	after, err := cpuTime(p.cmd.Process.Pid)
	if err := cmp.Or(cmp.Or(errs...), err); err != nil {
		return sample{}, err
	}
	used := after - before
	return sample{perCall: used / time.Duration(calls.Load()), busy: float64(used) / float64(elapsed)}, p.clearLog()
}
