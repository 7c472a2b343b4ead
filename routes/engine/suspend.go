package engine

import (
	"cmp"
	"crypto/rand"
	"fmt"

	"mcpproxy/internal/protocol"
)

// maxStateBytes bounds the values in a state, which the client has to carry.
const maxStateBytes = 64 << 10

// Suspension ends one round of a run: with questions for the client, or so that the rest of it runs as a task.
type Suspension struct {
	State     State
	Questions protocol.Object
	// Abandon, unless nil, is to be called if the run will not be resumed.
	Abandon func()
	// StartsTask means that there are no questions.
	StartsTask bool
}

func (*Suspension) Error() string { return "the route waits for answers" }

// Wrap gives the suspension of a step whose callee, which has this hash, is suspended.
func (s *Suspension) Wrap(hash string) *Suspension {
	return &Suspension{Questions: s.Questions, Abandon: s.Abandon, State: State{ID: s.State.ID, Replica: s.State.Replica, Inner: &s.State, InnerHash: hash}}
}

// Suspend completes a step's suspension with the state of the run, and gives it as the step's error.
// Keep has the names that will be read when the run goes on.
func (r *Runner) Suspend(s *Suspension, keep []string) error {
	var err error
	s.State.ID, s.State.Names = cmp.Or(s.State.ID, rand.Text()), map[string]protocol.Raw{}
	r.capture(&s.State)
	for i := 0; i < len(keep) && err == nil; i++ {
		s.State.Names[keep[i]], err = encodeValue(r.Scope.Get(keep[i]))
	}
	if carried := !s.StartsTask && r.Task == ""; err == nil && carried && s.State.size() > maxStateBytes {
		err = fmt.Errorf("the values that are needed after an ask take %d bytes, and may take %d; keep only the parts that matter with let", s.State.size(), maxStateBytes)
	}
	if err != nil {
		s.abandon()
		return err
	}
	return s
}

func (s *Suspension) abandon() {
	if s.Abandon != nil {
		s.Abandon()
	}
}
