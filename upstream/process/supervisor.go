// Package process runs an upstream's command as child processes: it starts, supervises, restarts and stops them.
// It passes their input and output as lines, and knows nothing of MCP.
package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"mcpproxy/config"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

const (
	// longestRestartWait is how much of a backoff a call waits out. With more to go it fails at once.
	longestRestartWait = time.Second
	// maxSlots is how many slots there may be before the unused ones are forgotten.
	maxSlots = 1024
)

// Supervisor starts the processes of one upstream, and delays the restart of one that failed.
type Supervisor struct {
	decl              *config.Upstream
	env               []string
	log               *zap.Logger
	running, restarts atomic.Int64
	// logRate limits the lines of output that are logged, and unlogged counts those left out since the last that was.
	logRate  *rate.Limiter
	unlogged atomic.Int64

	mu     sync.Mutex // guards the rest, and the users of each slot
	health upstream.Health
	slots  map[any]*Slot
}

// NewSupervisor makes the supervisor of an upstream that has a command. It starts nothing yet.
func NewSupervisor(decl *config.Upstream, log *zap.Logger) *Supervisor {
	s := &Supervisor{decl: decl, env: environment(decl), log: log, logRate: rate.NewLimiter(logLinesPerSecond, logLineBurst), slots: map[any]*Slot{}}
	s.health.SetState(upstream.Unused)
	return s
}

// Health gives the present state.
func (s *Supervisor) Health() upstream.Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	health := s.health
	health.Processes, health.Restarts = int(s.running.Load()), int(s.restarts.Load())
	return health
}

// Slot runs one process after another. Each has its own backoff, so one caller's crashes delay no other's process.
type Slot struct {
	supervisor *Supervisor
	// users counts its holder and those who wait to be.
	users int

	// held is locked from Acquire to Release, since two processes might fight over files or ports. It guards the rest.
	held     sync.Mutex
	acquired time.Time
	// process is nil while none runs, and ready means that it has started well.
	process *Process
	ready   bool
	// failure is how the last process failed, or nil. The next one may start at restartAt.
	failure   *upstream.Error
	restartAt time.Time
	pause     wait.Backoff
}

// Acquire waits until a process may start in the slot of a comparable key. The caller must release the slot.
func (s *Supervisor) Acquire(ctx context.Context, key any) (*Slot, error) {
	s.mu.Lock()
	if len(s.slots) > maxSlots {
		maps.DeleteFunc(s.slots, func(_ any, slot *Slot) bool { return slot.users == 0 && time.Now().After(slot.restartAt) })
	}
	slot := s.slots[key]
	if slot == nil {
		slot = &Slot{supervisor: s}
		s.slots[key] = slot
	}
	slot.users++
	s.mu.Unlock()

	slot.held.Lock() // its holder's session has ended, so this takes no longer than stopping a process
	switch delay := time.Until(slot.restartAt); {
	case delay > longestRestartWait:
		defer slot.unlock()
		return nil, upstream.Unavailable(fmt.Sprintf("%s; it can be started again in %s", slot.failure.Reason, delay.Round(time.Second)), slot.failure.Cause)
	case !wait.Sleep(ctx, delay):
		slot.unlock()
		return nil, ctx.Err()
	case slot.failure != nil:
		s.restarts.Add(1)
	}
	slot.acquired, slot.ready, slot.failure = time.Now(), false, nil
	return slot, nil
}

// Report records that the process is ready for calls, if err is nil, or else how it failed.
func (slot *Slot) Report(err error) {
	slot.ready = err == nil
	slot.failure, _ = errors.AsType[*upstream.Error](err)
	s := slot.supervisor
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.health.SetState(upstream.Up)
		return
	}
	s.health.SetState(upstream.Failing)
	s.health.LastError = err.Error()
}

// Release stops the slot's process. If that had failed, it sets when the next one may start.
func (slot *Slot) Release() {
	defer slot.unlock()
	lasted := time.Since(slot.acquired)
	if failure := slot.stop(); failure != nil && slot.ready {
		slot.Report(failure)
	}
	if slot.failure != nil {
		slot.supervisor.log.Warn("the upstream's process failed", zap.Error(slot.failure))
		slot.restartAt = time.Now().Add(slot.pause.After(lasted))
	}
}

func (slot *Slot) unlock() {
	slot.supervisor.mu.Lock()
	defer slot.supervisor.mu.Unlock()
	slot.users--
	slot.held.Unlock()
}
