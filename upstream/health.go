package upstream

import "time"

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

// Health never waits for the network. A service that is not a real one is Unused.
func (s *Set) Health(name string) Health {
	if s.origin != nil {
		return s.origin.Health(name)
	}
	var service any = s.MCP[name]
	if service == nil {
		service = s.HTTP[name]
	}
	if real, ok := service.(interface{ Health() Health }); ok {
		return real.Health()
	}
	return Health{State: Unused}
}
