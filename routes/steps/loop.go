package steps

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// loop is what each and repeat have in common.
type loop struct {
	steps []*engine.Step
	// collected means that something may read the outcomes of its rounds.
	collected bool
}

// loopProgress is how far a loop has got.
type loopProgress struct {
	// rounds counts those that have ended, and outcomes has theirs if they are collected.
	rounds   int
	outcomes engine.Outcomes
}

// add counts a round that has ended, also for a task.
func (l *loop) add(r *engine.Runner, p *loopProgress, outcome any) {
	p.rounds++
	r.Keep("rounds", p.rounds)
	if l.collected {
		p.outcomes = append(p.outcomes, outcome)
		r.KeepGrown(p.outcomes)
	}
}

// keptProgress gives that of a task that is resumed.
func keptProgress(r *engine.Runner) loopProgress {
	rounds, _ := r.Kept("rounds").(int)
	return loopProgress{rounds, r.KeptGrown()}
}

// round runs the steps once, from a state that may be nil. Its outcome is kept only if something will read it, and within the call's allowance.
func (l *loop) round(r *engine.Runner, state *engine.State) (any, error) {
	outcome, err := r.ResumeSteps(l.steps, state)
	if !l.collected || err != nil {
		return nil, err
	}
	limit := int64(r.Config.Server.Limits.ResponseBytes)
	if r.Collected.Add(limit-roomAfter(outcome, limit)) > limit {
		return nil, engine.Failf(protocol.CodeBadUpstream, "The outcomes that %s collects take more than %d bytes (server.limits.response_bytes)", r.Name, limit)
	}
	if r.InTask() { // which saves only values
		return engine.DecodeOutcome(outcome)
	}
	return outcome, nil
}

// roomAfter takes about an outcome's size from room, and stops counting below zero. An inner loop has counted its own.
func roomAfter(outcome any, room int64) int64 {
	switch v := outcome.(type) {
	case *engine.Reply:
		room -= int64(v.Size())
	case string:
		room -= int64(len(v))
	case []byte:
		room -= int64(len(v))
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = roomAfter(v[i], room-8)
		}
	case map[string]any:
		for key, field := range v {
			if room = roomAfter(field, room-8-int64(len(key))); room < 0 {
				break
			}
		}
	}
	return room
}
