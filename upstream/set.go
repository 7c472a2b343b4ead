package upstream

import (
	"context"
	"time"
)

// Set is the services of one config, by name.
type Set struct {
	HTTP map[string]HTTPService
	MCP  map[string]MCPService
	// Hold is nil in a set of stand-ins, which is neither awaited nor released.
	Hold
}

// Hold is a config's claim on the services of a pool, which keeps them running.
type Hold interface {
	// AwaitCatalogs returns when each wanted catalogue has been tried once, with or without success, or when ctx ends.
	AwaitCatalogs(ctx context.Context)
	// Release lets go of the services. Those that no other config holds close in the background. A second call does nothing.
	Release()
	// Health is Unused for a service that is not held.
	Health(name string) Health
}

// Health never waits for the network. A service that is not a real one is Unused.
func (s *Set) Health(name string) Health {
	if s.Hold == nil {
		return Health{State: Unused}
	}
	return s.Hold.Health(name)
}

// State says whether an upstream can be reached.
type State string

// The states of an upstream.
const (
	Unused  State = "unused"
	Up      State = "up"
	Failing State = "failing" // its latest request got no reply
	Down    State = "down"    // its breaker is open
)

// Health is what is known of an upstream from the requests that it was sent.
type Health struct {
	State State
	// Since is when State last changed.
	Since time.Time
	// LastError is the latest failure, however old. It is not masked.
	LastError string
	// Sessions counts an MCP server's legacy sessions and processes, also those that are starting.
	Sessions int
	// Processes is how many are running, and Restarts how many were started in place of one that failed.
	Processes, Restarts int
	// Dropped counts an MCP server's messages that could be traced to no call.
	Dropped int
}

// SetState changes State, and Since if the state is another.
func (h *Health) SetState(state State) {
	if h.State != state {
		h.State, h.Since = state, time.Now()
	}
}
