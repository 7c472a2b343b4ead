package engine

import (
	"cmp"
	crand "crypto/rand"
	"math/rand/v2"
	"slices"
	"time"

	"mcpproxy/internal/protocol"
)

// Checkpoint is the part of a State that only a task's has. A task is saved before and after each step that changes
// something, and when it starts to wait. Steps that only read are run again after a crash.
type Checkpoint struct {
	// At says how far the step has got. It is empty for a step that is suspended, or that holds the one that matters.
	At Stage `json:",omitzero"`
	// Sending names what the step is doing, if that is not safe to repeat.
	Sending string `json:",omitzero"`
	// Seed gives the step the same random values when it is run again, such as an idempotency key.
	Seed []byte `json:",omitzero"`
	// Until is when the step's pause ends, and Deadline when the run's timeout does.
	Until, Deadline time.Time `json:",omitzero"`
	// Branches has the state of each concurrent job that has changed something, and has not ended.
	Branches map[int]*State `json:",omitzero"`
	// Failure is set if the path leads into on_error, and Cancelling if it leads into on_cancel.
	Failure    *Failure `json:",omitzero"`
	Cancelling bool     `json:",omitzero"`
	// After counts from 1 the hook after the body that this is the state of, and Result is what that hook was given.
	After  int          `json:",omitzero"`
	Result protocol.Raw `json:",omitzero"`
}

// Stage is how far a step has got.
type Stage string

const (
	// stageBegun means that its condition has held, and that it is to be run again.
	stageBegun Stage = "begun"
	// stageEnded means that the state's Own is its outcome.
	stageEnded Stage = "ended"
)

// Unrepeatable names something that was under way when the state was saved and is not safe to repeat, or gives "".
func (s *State) Unrepeatable() (what string) {
	s.walk(func(s *State) { what = cmp.Or(what, s.Sending) })
	return what
}

// Checkpoints saves the states of one run within a task, each inside those of the runs around it. Nil stands for no task.
type Checkpoints struct {
	task Task
	save func(*State) error
	// mayPark is false where other steps run meanwhile, or where an interruption would not end the run.
	mayPark bool
	// deadline is the earliest of the runs around it, or zero.
	deadline time.Time
}

// NewCheckpoints gives those of a task's outermost run.
func NewCheckpoints(task Task) *Checkpoints {
	return &Checkpoints{task: task, save: task.Save, mayPark: true}
}

// Marking gives those of a run whose states must say where in a route's chain it is.
func (c *Checkpoints) Marking(mark func(*State)) *Checkpoints {
	marked := *c
	marked.save = func(state *State) error {
		mark(state)
		return c.save(state)
	}
	return &marked
}

// Interrupted is that of the task, and false for nil.
func (c *Checkpoints) Interrupted() bool { return c != nil && c.task.Interrupted() }

// taskPosition is where a runner within a task stands.
type taskPosition struct {
	Checkpoints
	path []int
	// own has what each state of this run says: its deadline, and whether it is in on_error or on_cancel.
	own Checkpoint
	// depth counts the steps around its path, and is zero unless the runner is one of several concurrent ones.
	depth int
	// encoded has the names as they were last saved.
	encoded map[string]encodedName
	// The rest is about the present step. Wrote means that it may have changed something.
	wrote bool
	seed  []byte
	rng   *rand.Rand
}

// begin starts a step. Resumed may be nil.
func (p *taskPosition) begin(resumed *State) {
	p.wrote, p.seed, p.rng = false, nil, nil
	if resumed.stage() == stageBegun {
		p.seed = resumed.Seed
	}
}

func (p *taskPosition) generator() *rand.Rand {
	if p.seed == nil {
		p.seed = make([]byte, 32)
		_, _ = crand.Read(p.seed) // it never fails
	}
	if p.rng == nil {
		p.rng = rand.New(rand.NewChaCha8([32]byte(p.seed)))
	}
	return p.rng
}

// stage gives the At of a state, which may be nil, whose path has been followed to its end.
func (s *State) stage() Stage {
	if s == nil || len(s.Path) > 0 {
		return ""
	}
	return s.At
}

// InTask reports whether the run is saved as it goes.
func (r *Runner) InTask() bool { return r.position != nil }

// checkpoint saves the run as it stands, with what the present step says of itself.
func (r *Runner) checkpoint(state *State) (err error) {
	p := r.position
	state.Path, state.Deadline, state.Failure, state.Cancelling = slices.Clone(p.path), p.own.Deadline, p.own.Failure, p.own.Cancelling
	if r.Program.PassesReply {
		state.Last = r.Last
	}
	r.capture(state)
	if state.Names, err = r.encodeNames(); err != nil {
		return err
	}
	return p.save(state)
}

// BeforeWrite is called by a step just before it changes something outside the run. Unrepeatable names that, if it is
// not safe to do twice. A task is saved now, and again when the step has ended.
func (r *Runner) BeforeWrite(unrepeatable string) error {
	p := r.position
	if p == nil {
		return nil
	}
	if unrepeatable != "" && !r.Unattended && p.task.Stopping() {
		// Concurrent steps could otherwise keep some request under way for ever.
		return r.Clock.Sleep(r.Ctx, Forever)
	}
	p.wrote = true
	return r.checkpoint(&State{Checkpoint: Checkpoint{At: stageBegun, Sending: unrepeatable, Seed: p.seed}})
}

// afterWrite saves a task whose present step has changed something and has ended.
func (r *Runner) afterWrite(s *Step, outcome any) (err error) {
	r.position.wrote = false
	state := &State{Checkpoint: Checkpoint{At: stageEnded}}
	if s.Collected {
		if outcome, err = DecodeOutcome(r.Ctx, outcome); err == nil {
			state.Own, err = encodeValue(outcome)
		}
	}
	if err != nil {
		return err
	}
	return r.checkpoint(state)
}

// CheckpointsOfCall gives those for the flow or route that the present step calls.
func (r *Runner) CheckpointsOfCall(callee *Callee) *Checkpoints {
	if r.position == nil {
		return nil
	}
	inner := r.position.Checkpoints
	inner.save = func(state *State) error { return r.checkpoint(&State{Inner: state, InnerHash: r.VersionOf(callee)}) }
	return &inner
}
