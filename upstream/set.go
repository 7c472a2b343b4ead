// Package upstream declares what the rest of the proxy knows of the services behind it: their interfaces, requests,
// results and errors. Its subpackages implement them, and package pool hands them out.
package upstream

import (
	"context"
	"net/http"
	"time"

	"mcpproxy/config"
)

// Spec describes one upstream of a config.
type Spec struct {
	Name   string
	Config *config.Upstream
	// Header has the configured headers that do not depend on a caller, for the service's own requests.
	Header http.Header
	// MaxResponse is the largest reply in bytes, after decompression. Zero means 64 MiB.
	MaxResponse int64
	// WantCatalog keeps an MCP server's catalogue up to date in the background.
	WantCatalog bool
	// Credentials, unless nil, takes the place of Header. It gets the Set through which it is to log in.
	Credentials func(*Set) Credentials
	// PerCaller means that its credentials depend on the caller, so that its own requests may well be refused.
	PerCaller bool
	// TokenEndpoint marks the OAuth token endpoint of another spec. It may be public though that one has a private CA.
	TokenEndpoint bool
}

// ResponseLimit gives MaxResponse, or its default.
func (s *Spec) ResponseLimit() int64 {
	if s.MaxResponse <= 0 {
		return 64 << 20
	}
	return s.MaxResponse
}

// Credentials supplies the headers of a service's own requests, where they come from a login or a token endpoint.
type Credentials interface {
	// Header gives all the headers that depend on no caller. Failed is to be told how a request with them failed.
	Header(ctx context.Context) (header http.Header, failed func(error), err error)
}

// Set is the services of one config, by name.
type Set struct {
	HTTP map[string]HTTPService
	MCP  map[string]MCPService
	// The rest is nil in the set of a config's test, which is neither awaited nor released.

	// AwaitCatalogs returns when each wanted catalogue has been tried once, with or without success, or when ctx ends.
	AwaitCatalogs func(ctx context.Context)
	// Release lets go of the services. Those that no other config holds close in the background. A second call does nothing.
	Release func()
	// HealthOf has the health of each real service.
	HealthOf map[string]func() Health
	// Listers has one for each real MCP server.
	Listers map[string]Lister
}

// Health never waits for the network. A service that is not a real one is Unused.
func (s *Set) Health(name string) Health {
	if health := s.HealthOf[name]; health != nil {
		return health()
	}
	return Health{State: Unused}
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
