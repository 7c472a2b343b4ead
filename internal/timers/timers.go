// Package timers runs the triggers that have cron or every. Each process watches the clock for itself, and the store
// gives each tick to one of them.
package timers

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// longestSleep bounds how late a tick is after the clock has been set, or the machine suspended.
const longestSleep = time.Minute

// metaTick is the key of request.meta that has the time for which a run was due.
const metaTick = "mcpproxy/tick"

// Scheduler starts the timers of whichever table is being served.
type Scheduler struct {
	tables *routes.Current
	log    *zap.Logger
	// running counts the loop and the runs, and cancel ends the runs.
	running sync.WaitGroup
	cancel  context.CancelFunc
	stop    context.CancelFunc
}

// Start starts runs until ctx ends. Shutdown must follow.
func Start(ctx context.Context, tables *routes.Current, log *zap.Logger) *Scheduler {
	runs, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ticking, stop := context.WithCancel(ctx)
	s := &Scheduler{tables: tables, log: log, cancel: cancel, stop: stop}
	s.running.Go(func() { s.loop(ticking, runs) })
	return s
}

// Shutdown starts no more runs and waits for those under way, which it cancels if deadline ends first.
func (s *Scheduler) Shutdown(deadline context.Context) {
	s.stop()
	defer s.cancel()
	defer context.AfterFunc(deadline, s.cancel)()
	s.running.Wait()
}

func (s *Scheduler) loop(ticking, runs context.Context) {
	for since := time.Now().Round(0); ; {
		table := s.tables.Acquire()
		triggers, replaced := table.Config.Triggers, table.Replaced()
		table.Release()
		select {
		case <-ticking.Done():
			return
		case <-replaced:
		case <-nextWake(triggers, since):
		}
		now := time.Now().Round(0) // ticks go by the wall clock
		for _, e := range triggers {
			if tick := latestTick(e.Value, since, now); !tick.IsZero() && ticking.Err() == nil {
				s.running.Go(func() { s.run(runs, e.Key, tick) })
			}
		}
		since = now
	}
}

// nextWake gives a channel that is ready by the first tick after a time, or nil if there are no timers.
func nextWake(triggers config.Map[*config.Trigger], since time.Time) <-chan time.Time {
	wait, found := longestSleep, false
	for _, e := range triggers {
		if tick := e.Value.NextTick(since); !tick.IsZero() {
			wait, found = min(wait, time.Until(tick)), true
		}
	}
	if !found {
		return nil
	}
	return time.After(wait)
}

// latestTick gives the last tick after since and up to now, or zero. Those before it were missed, and are not made up for.
func latestTick(trigger *config.Trigger, since, now time.Time) (latest time.Time) {
	for tick := trigger.NextTick(since); !tick.IsZero() && !tick.After(now); tick = trigger.NextTick(tick) {
		latest = tick
	}
	return latest
}

func (s *Scheduler) run(ctx context.Context, name string, tick time.Time) {
	table := s.tables.Acquire()
	defer table.Release()
	timer := table.FindTrigger(name)
	if timer == nil || timer.Decl.Trigger.Webhook != nil { // a reload took it away, or it is only a mock
		return
	}
	won, err := table.ClaimTick(ctx, timer, tick)
	if err != nil {
		s.log.Warn("a timer's tick could not be claimed, so this process does not run it", zap.String("route", name), zap.Error(err))
	}
	if !won || err != nil {
		return
	}
	req := &routes.Request{Meta: protocol.Object{}.WithText(metaTick, tick.UTC().Format(time.RFC3339Nano))}
	if _, problem := table.RunTrigger(ctx, name, req); problem != nil {
		s.log.Warn("a timer failed", zap.String("route", name), zap.Int("code", problem.Code), zap.String("error", problem.Message))
	}
}
