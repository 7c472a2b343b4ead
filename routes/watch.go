package routes

import (
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
)

// Watcher hears of the steps of one call. An Observer sets it on the request.
type Watcher interface {
	// Stepped is told of a step that has ended, after the steps inside it. It may be called from several goroutines.
	Stepped(step *StepInfo, start time.Time, outcome StepOutcome)
}

// StepInfo says which step of a config ran.
type StepInfo struct {
	// Action is its key, such as http, and As the name of its outcome.
	Action, As string
	// Depth counts the steps around it.
	Depth int
	// Pos is zero for a step that nobody wrote.
	Pos node.Pos
}

// StepOutcome is how a step ended.
type StepOutcome string

// The outcomes of a step.
const (
	StepDone    StepOutcome = "ok"
	StepSkipped StepOutcome = "skipped"
	StepAsked   StepOutcome = "input_required"
	StepFailed  StepOutcome = "error"
)

func describeStep(s *config.Step, depth int) *StepInfo {
	info := &StepInfo{Action: "parallel", As: s.As, Depth: depth, Pos: s.Pos()}
	// The call and the answer of a body are not written as steps, and so only their values have a position.
	is := func(action string, at node.Pos) {
		info.Action = action
		if info.Pos.File == "" {
			info.Pos = at
		}
	}
	switch {
	case s.Let != nil:
		info.Action = "let"
	case s.Notify != nil:
		info.Action = "notify"
	case s.Sleep != nil:
		info.Action = "sleep"
	case s.HTTP != nil:
		is("http", s.HTTP.Pos())
	case s.MCP != nil:
		is("mcp", s.MCP.Pos())
	case s.Respond != nil:
		is("respond", s.Respond.Pos)
	case s.RespondRaw != nil:
		is("respond_raw", s.RespondRaw.Pos)
	case s.Fail != nil:
		is("fail", s.Fail.Pos())
	case s.Replay != nil:
		info.Action = "replay"
	case s.State != nil:
		info.Action = "state"
	case s.Ask != nil:
		info.Action = "ask"
	case s.Each != nil:
		info.Action = "each"
	case s.Repeat != nil:
		info.Action = "repeat"
	}
	return info
}

// watchedStep is step for a call that has a Watcher.
func (r *run) watchedStep(s *step) (outcome any, ran bool, err error) {
	start, ended := time.Now(), StepFailed
	outcome, ran, err = r.plainStep(s)
	switch err.(type) { //nolint:errorlint // neither is ever wrapped
	case nil:
		ended = StepDone
		if !ran {
			ended = StepSkipped
		}
	case *answer:
		ended = StepDone
	case *suspension:
		ended = StepAsked
	}
	r.watcher.Stepped(s.info, start, ended)
	return outcome, ran, err
}
