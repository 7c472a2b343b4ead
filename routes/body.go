package routes

import "mcpproxy/internal/protocol"

// body is what a route does.
type body struct {
	steps, onError []*step
	reads          reads
	// constant has the result for each kind of route, if it is the same for every call.
	constant map[protocol.Kind]Result
	// targets are the things of MCP upstreams, and the OpenAPI operations, that it calls.
	targets []target
	// spelledOut are the operations that it calls by their method and path.
	spelledOut []target
	// blindWrites are its writes to a link, of which nothing says at load what operation they call.
	blindWrites []*httpStep
	// front is the one of them that it stands in front of, if any.
	front *target
	// forward is set when the last thing that it does is to call one of them and pass on the result.
	forward *target
	// fixed has the pinned arguments of that call; nil if there are none.
	fixed    *template
	services []*service
	// needs are the questions that it is certain to ask.
	needs []protocol.Question
	// asks and writes say that running it again is not the same as remembering its answer.
	asks, writes bool
	// links means that a step follows a link, and operations has the converted OpenAPI operations that steps call.
	links      bool
	operations []byte
	// pins are the targets that it calls with fixed arguments.
	pins []target
	// undocumented means that it makes a call that no OpenAPI document describes.
	undocumented bool
	// Of a mock: rehearsed means that documents answer its calls, and sampled that it only answers with an example.
	// Blank means that it has nothing to answer from.
	rehearsed, sampled, blank bool
}

// step is an action with its condition and the name for its outcome.
type step struct {
	when *template
	as   string
	do   action
	// info is nil for a step that is not reported. A Watcher may keep it, so it is no part of the step.
	info *StepInfo
	// resume is set on a step that can stop the route to ask, and takes the place of do when the answers come.
	resume func(*run, *checkpoint) (any, error)
}

// action does a step's work and gives its outcome: a JSON value, a *reply or rounds.
// An *answer as the error ends the route.
type action func(*run) (any, error)

// run gives an *answer, a *suspension or a real error. With a checkpoint it starts there.
func (b *body) run(r *run, point *checkpoint) error {
	steps := b.steps
	if point != nil {
		if err := r.restore(point); err != nil {
			return err
		}
		asked := steps[point.Step]
		resumed := &step{as: asked.as, info: asked.info, do: func(r *run) (any, error) { return asked.resume(r, point) }}
		steps = append([]*step{resumed}, steps[point.Step+1:]...)
	}
	if _, ending := r.steps(steps); ending != nil {
		return ending
	}
	return &answer{reply: r.last, implied: true}
}

// steps gives the outcome of the last step that ran.
func (r *run) steps(steps []*step) (last any, err error) {
	for _, s := range steps {
		outcome, ran, err := r.step(s)
		if err != nil {
			return nil, err
		}
		if ran {
			last = outcome
		}
	}
	return last, nil
}

func (r *run) step(s *step) (outcome any, ran bool, err error) {
	if r.watcher != nil && s.info != nil {
		return r.watchedStep(s)
	}
	return r.plainStep(s)
}

func (r *run) plainStep(s *step) (outcome any, ran bool, err error) {
	if err := r.ctx.Err(); err != nil {
		return nil, false, err
	}
	ran = true
	if s.when != nil {
		ran, err = s.when.test(r)
	}
	if ran && err == nil {
		outcome, err = s.do(r)
	}
	if err == nil && s.as != "" {
		if outcome, err = outcomeValue(outcome); err == nil {
			r.scope.Set(s.as, outcome)
		}
	}
	return outcome, ran, err
}

// outcomeValue decodes an outcome that expressions are about to see.
func outcomeValue(outcome any) (any, error) {
	switch outcome := outcome.(type) {
	case *reply:
		return outcome.value(true, true)
	case rounds:
		values := make([]any, len(outcome))
		for i, round := range outcome {
			var err error
			if values[i], err = outcomeValue(round); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
	return outcome, nil
}
