package engine

import (
	"context"
	"slices"
	"time"

	"mcpproxy/internal/protocol"
)

// Steps runs steps in order, and gives the outcome of the last one that ran.
func (r *Runner) Steps(steps []*Step) (any, error) { return r.stepsFrom(steps, 0, nil) }

// ResumeSteps goes on with the step that a state's path names, and then runs those after it. With no state or no path
// it runs them all. The Resume of a step that holds others calls it with the state that it was given.
func (r *Runner) ResumeSteps(steps []*Step, state *State) (any, error) {
	if state == nil || len(state.Path) == 0 {
		return r.stepsFrom(steps, 0, nil)
	}
	first, inner := state.Path[0], *state
	inner.Path = state.Path[1:]
	if first >= len(steps) || steps[first].Resume == nil && inner.stage() == "" {
		r.Checking = true
		return nil, r.ErrChanged()
	}
	return r.stepsFrom(steps, first, &inner)
}

func (r *Runner) stepsFrom(steps []*Step, first int, resumed *State) (last any, err error) {
	p := r.position
	if p != nil {
		p.path = append(p.path, first)
		defer func() { p.path = p.path[:len(p.path)-1] }()
	}
	for i := first; i < len(steps); i++ {
		if p != nil {
			p.path[len(p.path)-1] = i
			p.begin(resumed)
		}
		outcome, ran, err := r.step(steps[i], resumed)
		if suspension, ok := err.(*Suspension); ok { //nolint:errorlint // it is never wrapped
			suspension.State.Path = slices.Insert(suspension.State.Path, 0, i)
		}
		if err == nil && p != nil && p.wrote {
			err = r.afterWrite(steps[i], outcome)
		}
		if err != nil {
			return nil, err
		}
		if ran {
			last = outcome
		}
		resumed = nil
	}
	return last, nil
}

// step runs or resumes one step, and tells the Watcher.
func (r *Runner) step(s *Step, resumed *State) (outcome any, ran bool, err error) {
	if resumed.stage() == stageEnded {
		outcome, err = decodeValue(r.Ctx, resumed.Own)
		return outcome, true, err
	}
	if r.Watcher != nil && s.Info != nil {
		defer func(start time.Time) {
			if err == nil || !r.Checkpoints.Interrupted() { // or else it will be reported when it ends
				r.report(s.Info, start, stepOutcome(ran, err))
			}
		}(time.Now())
	}
	// A run that was cancelled while it waited goes down to where it stood, so that each flow on the way cleans up.
	if err := r.Ctx.Err(); err != nil && !resumed.holdsMore() {
		return nil, false, err
	}
	ran = true
	switch {
	case resumed == nil:
		if s.When != nil {
			ran, err = s.When.Holds(r.Scope)
		}
		if ran && err == nil {
			outcome, err = s.Do(r)
		}
	case resumed.stage() != stageBegun:
		outcome, err = s.Resume(r, resumed)
	case resumed.Sending != "":
		err = OutcomeUnknown(resumed.Sending)
	default:
		outcome, err = s.Do(r)
	}
	if err == nil && s.As != "" {
		var v any
		if v, err = decodeParts(r.Ctx, outcome, r.Program.Reads.Parts.Field(s.As)); err == nil {
			r.Scope.Set(s.As, v)
		}
	}
	return outcome, ran, err
}

// holdsMore reports whether a state, which may be nil, leads on to a step inside the present one.
func (s *State) holdsMore() bool {
	return s != nil && (len(s.Path) > 0 || s.Inner != nil || s.Branches != nil)
}

func (r *Runner) report(info *StepInfo, start time.Time, outcome StepOutcome) {
	if r.StepDepth > 0 {
		deeper := *info
		deeper.Depth, info = info.Depth+r.StepDepth, &deeper
	}
	r.Watcher.Stepped(info, start, outcome)
}

func stepOutcome(ran bool, err error) StepOutcome {
	switch err := err.(type) { //nolint:errorlint // neither is ever wrapped
	case nil, *Return:
		if !ran {
			return StepSkipped
		}
		return StepDone
	case *Suspension:
		if err.StartsTask {
			return StepDone
		}
		return StepAsked
	}
	return StepFailed
}

// DecodeOutcome decodes an outcome that expressions are about to see.
func DecodeOutcome(ctx context.Context, outcome any) (any, error) {
	return decodeParts(ctx, outcome, protocol.SelectAll)
}

func decodeParts(ctx context.Context, outcome any, parts *protocol.Selection) (_ any, err error) {
	switch outcome := outcome.(type) {
	case *Reply:
		return outcome.Value(ctx, parts)
	case Outcomes:
		values, ofRound := make([]any, len(outcome)), parts.AnyItem()
		for i, round := range outcome {
			if values[i], err = decodeParts(ctx, round, ofRound); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
	return outcome, nil
}
