package engine

import (
	"context"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/store"
	"mcpproxy/routes/sandbox"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/signin"
)

// Services is everything outside the config that steps touch. Serving, tests and mocks differ only in these.
type Services struct {
	Upstreams *upstream.Set
	// Keyrings has the tokens and logins, which outlive a config.
	Keyrings *credentials.Keyrings
	// SignIns is nil where no authorization server is to be reached, as in a test or a dry run.
	SignIns *signin.Process
	Store   store.Store
	Clock   Clock
	Logger  *zap.Logger
	Masker  *mask.Masker
	// Memory is for work that no request is charged for, such as a task's or a timer's. Nil counts nothing.
	Memory *budget.Pool
	// Announce tells subscribers of a change that a step made.
	Announce func(context.Context, Change)
	// OnInvalidNotice, unless nil, hears that an upstream's notification was dropped for breaking its schema.
	OnInvalidNotice func()
	// Tasks runs those of this process. It may be nil for a config that has none.
	Tasks Tasks
	// Seed, unless nil, makes random values repeat.
	Seed *Seed
	// Replica names this process among those that share the store.
	Replica string
}

// Env is what all invocations under one config share.
type Env struct {
	Services
	Config *config.Config
	// Notifications has the schema of each declared notification, or nil for one that takes anything.
	Notifications map[string]*schema.Schema
	// StartingState has the values that each caller's state starts with: the config's under nil, and each pack's.
	StartingState map[*config.Pack]map[string]protocol.Raw
	Routes        Router
	Spaces        Spaces
	// Sandboxes is nil if neither a mock nor a recording is served.
	Sandboxes *sandbox.Registry
}

// Change is a notice for subscribers: that a list has changed, or the resource at URI.
type Change struct {
	Method, URI string
	// Source is set only on one that a step announces.
	Source sandbox.Source
}

// TriggerSpace gives the space of ticks, leases and deliveries. A mock's are mock state, and are reset with it.
func (env *Env) TriggerSpace(mocked bool) store.Space {
	if mocked {
		return env.Spaces.MockState
	}
	return env.Spaces.Triggers
}
