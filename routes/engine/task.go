package engine

import (
	"context"
	"errors"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

// TaskTimeout bounds a task whose config gives no other time.
const TaskTimeout = time.Hour

// TaskStatus is where a task stands, in the words of the tasks extension.
type TaskStatus string

// The statuses of a task.
const (
	TaskWorking       TaskStatus = "working"
	TaskInputRequired TaskStatus = "input_required"
	TaskCompleted     TaskStatus = "completed"
	TaskFailed        TaskStatus = "failed"
	TaskCancelled     TaskStatus = "cancelled"
)

// Ended reports whether the status is final.
func (s TaskStatus) Ended() bool { return s == TaskCompleted || s == TaskFailed || s == TaskCancelled }

// Tasks starts the tasks of one process, for the calls that it serves.
type Tasks interface {
	// Start stores a task that goes on from a state, and gives its id. It runs once Follow is called, which must be next.
	Start(ctx context.Context, inv *Invocation, settings *config.Task, state *State) (id string, err error)
	// Follow gives what a call gets of a task: the task itself, its result, its questions, or word that it is still running.
	Follow(ctx context.Context, inv *Invocation, id string) (Result, error)
}

// Task is the task that a run belongs to, as the engine sees it.
type Task interface {
	// Save returns once the state would survive the process.
	Save(*State) error
	// Park interrupts a run that has just been saved. It goes on at a time, unless that is zero, or when watch, unless
	// nil, wakes it. Meanwhile it has no goroutine.
	Park(until time.Time, watch Watch)
	// Postpone interrupts the run, to go on shortly from its latest save, and reports whether it did. It can't while
	// that has an unrepeatable request under way.
	Postpone() bool
	// Interrupted reports whether the run is being ended only so that it can go on from its saved state, later or in
	// another process. It then runs neither on_error nor on_cancel.
	Interrupted() bool
	// Interruption gives a context that ends once the run is Interrupted, but not when the task is cancelled.
	Interruption() context.Context
	// Stopping reports whether the run will be interrupted or cancelled as soon as no unrepeatable request is under way.
	Stopping() bool
}

// Watch calls wake once what a run waits for may have happened, until stop is called. Wake does not block.
type Watch func(wake func()) (stop func(), err error)

// ErrInterrupted ends the steps of a run that is Interrupted.
var ErrInterrupted = errors.New("the task was interrupted")

// OutcomeUnknown is the failure of a task whose process died while it did something that can't be repeated.
func OutcomeUnknown(what string) *Failure {
	return Failf(protocol.CodeInternal, "The task failed with its outcome unknown: the server stopped during %s, which may have taken effect and is not safe to repeat", what)
}
