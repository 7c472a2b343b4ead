// Package engine runs a compiled program for one invocation. It knows no table, no route and no particular step.
//
// Run is the way in. A step is a function of a Runner, through which it reaches names, the clock, upstreams and the
// client. A step may suspend the run, whose State is then sealed, and later resumed.
package engine

import (
	"time"

	"mcpproxy/config/node"
	"mcpproxy/routes/template"
)

// Program is compiled steps, and what they need when they run. It is never changed.
type Program struct {
	// OnError runs when Steps fail, and OnCancel when the caller cancels them.
	Steps, OnError, OnCancel []*Step
	Reads                    template.Reads
	// UsesLinks means that a step may start from the address of an earlier reply.
	UsesLinks bool
	// PassesReply means that the latest reply of an upstream may become the result.
	PassesReply bool
	// Example is what example() gives; nil if nothing describes the result.
	Example Sampler
	// Fallback, unless nil, responds in place of steps whose result breaks its schema. Only a mock has one.
	Fallback Action
}

// Step is an action with its condition and the name for its outcome.
type Step struct {
	// When is nil for a step that always runs, and As empty if its outcome has no name.
	When *template.Template
	As   string
	Do   Action
	// Collected means that its outcome may be read, by its own name or that of a step around it.
	Collected bool
	// Resume is set on a step that can be suspended, or that holds one. It takes the place of Do when the run goes on.
	Resume func(*Runner, *State) (any, error)
	// Info is nil for a step that is not reported. A Watcher may keep it, so it is no part of the step.
	Info *StepInfo
}

// Action does a step's work and gives its outcome: a JSON value, a *Reply or Outcomes.
// A *Return or a *Suspension as the error ends the run without failing it.
type Action func(*Runner) (any, error)

// Outcomes is the outcome of a step that holds others: one for each of them, or for each round.
type Outcomes []any

// Return ends a run with what the route responds. It travels as an error so that it leaves loops and cancels concurrent steps as a failure does.
type Return struct {
	// Value counts if HasValue is set, and From is then its template, if it had one. Otherwise the value is the
	// body of Reply, which may be nil.
	Value    any
	HasValue bool
	From     *template.Template
	Reply    *Reply
	// Notes, unless nil, go with a Value that another route passed on.
	Notes *Notes
	// Raw means that Value is the protocol's result in full.
	Raw bool
	// Whole is a result that has its form already.
	Whole *Result
	// Implied means that the steps ran out, so that an MCP upstream's result is passed on as it is.
	Implied bool
}

func (*Return) Error() string { return "the route has answered" }

// Watcher hears of the steps of one call. An observer sets it on the request.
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
