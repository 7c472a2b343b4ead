package steps

import (
	"cmp"
	"net/http"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

// callToEnd makes the call, and follows the task that it may start. Each part gets its credentials anew, so that a token
// which expires during a task does not have the tool called again.
func (s *mcpStep) callToEnd(r *engine.Runner, state *engine.State, answers protocol.Raw) (*engine.Reply, error) {
	// A task that adopted the upstream's is saved with that one's id, and can go on from there after a restart.
	adopted := state != nil && s.exposed && r.InTask() && !r.Nested && r.Callee.AdoptsTasks()
	for task := ""; ; answers = nil {
		got, err := s.backend.CallMCP(r, func(header, identity http.Header) (*engine.Reply, error) {
			call, err := s.call(r, state)
			if err != nil {
				return nil, err
			}
			call.Header, call.Identity, call.Answers, call.State = header, identity, answers, cmp.Or(task, call.State)
			if adopted {
				call.WillResume = r.Checkpoints.Interrupted
			}
			got, err := s.send(r, call, adopted || task != "")
			if err != nil {
				return nil, err
			}
			task = got.Task
			return &engine.Reply{Kind: s.Kind, Fields: got.Fields, Meta: got.Meta}, nil
		})
		if err != nil || task == "" {
			return got, err
		}
		if s.adoptsTask(r) && (state == nil || state.NotStarted == nil) {
			return nil, r.Suspend(&engine.Suspension{StartsTask: true, State: engine.State{Upstream: task}}, nil)
		}
	}
}

// mayAdoptTask reports whether this is an exposed tool, called by a client whose revision has the tasks extension.
func (s *mcpStep) mayAdoptTask(r *engine.Runner) bool {
	return s.exposed && r.Callee.AdoptsTasks() && s.passesResult(r) && !r.Conversing
}

// adoptsTask reports whether an upstream's task becomes one that the client polls.
func (s *mcpStep) adoptsTask(r *engine.Runner) bool { return s.mayAdoptTask(r) && r.TakesTasks() }

// taskUse says which tasks the upstream may start. A client for whom one could be adopted decides that itself.
func (s *mcpStep) taskUse(r *engine.Runner) upstream.TaskUse {
	switch {
	case r.InTask() || s.adoptsTask(r):
		return upstream.AnyTasks
	case s.mayAdoptTask(r):
		return upstream.LegacyTasks
	}
	return upstream.RequiredTasks
}
