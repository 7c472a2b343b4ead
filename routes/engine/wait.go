package engine

import "time"

// shortestPark is the pause from which it is cheaper for a task to be saved and read again than to hold a goroutine.
const shortestPark = time.Second

// Sleep pauses the run. A step that calls it must have a Resume that calls ResumeSleep.
func (r *Runner) Sleep(d time.Duration) error {
	if r.position == nil || d < shortestPark {
		return r.Clock.Sleep(r.Ctx, d)
	}
	until := r.Clock.Now().Add(d)
	if err := r.park(&State{Checkpoint: Checkpoint{Until: until}}, nil); err != nil {
		return err
	}
	return r.Clock.Sleep(r.Ctx, d)
}

// ResumeSleep waits for what is left of a pause.
func (r *Runner) ResumeSleep(state *State) error { return r.Sleep(state.Until.Sub(r.Clock.Now())) }

// BeforeWait is called by a step that is about to wait for something other than time. It gives nil if the step is to
// wait where it is. A task may instead be interrupted, and then runs the step again once watch has woken it.
func (r *Runner) BeforeWait(watch Watch) error {
	if r.position == nil {
		return nil
	}
	return r.park(&State{Checkpoint: Checkpoint{At: stageBegun, Seed: r.position.seed}}, watch)
}

// park saves a task, and interrupts it if it may.
func (r *Runner) park(state *State, watch Watch) error {
	p := r.position
	if err := r.checkpoint(state); err != nil || !p.mayPark || r.Unattended {
		return err
	}
	if err := r.Ctx.Err(); err != nil {
		return err
	}
	p.task.Park(earliest(state.Until, p.deadline), watch)
	return ErrInterrupted
}

// earliest takes a zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
