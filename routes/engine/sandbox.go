package engine

import (
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/sandbox"
)

// MockState gives the space of all that mocks remember for this request.
func (inv *Invocation) MockState() store.Space {
	if inv.Sandbox != nil {
		return inv.Sandbox.State()
	}
	return inv.Spaces.MockState
}

// UsesMockState reports whether what the invocation remembers belongs in MockState, and not in a live space.
func (inv *Invocation) UsesMockState() bool { return inv.Callee.Mocked || inv.Sandbox != nil }

// StartingValues is the values that a state starts with: a sandbox's, if any, over those of the config.
type StartingValues struct{ sandbox, config map[string]protocol.Raw }

// Get gives nil for a key that has none.
func (v StartingValues) Get(name string) protocol.Raw {
	if raw := v.sandbox[name]; raw != nil {
		return raw
	}
	return v.config[name]
}

// WithPrefix gives a new map of those whose keys start with prefix.
func (v StartingValues) WithPrefix(prefix string) map[string]protocol.Raw {
	found := map[string]protocol.Raw{}
	for _, layer := range []map[string]protocol.Raw{v.config, v.sandbox} {
		for name, raw := range layer {
			if strings.HasPrefix(name, prefix) {
				found[name] = raw
			}
		}
	}
	return found
}

// StartingValues gives those of the state of a pack, or with nil of the config.
func (inv *Invocation) StartingValues(pack *config.Pack) StartingValues {
	values := StartingValues{config: inv.StartingState[pack]}
	if pack == nil && inv.Sandbox != nil {
		values.sandbox = inv.Sandbox.Setup.StartingState
	}
	return values
}

// source says which listeners may hear what the invocation sends.
func (inv *Invocation) source() sandbox.Source {
	if inv.Sandbox != nil {
		return sandbox.Source{Mock: true, Sandbox: inv.Sandbox.Name}
	}
	return sandbox.Source{Mock: inv.Callee.Mocked || inv.Callee.Sandboxed}
}

// StubMiss says why no stub of a sandbox answered a call.
type StubMiss struct {
	// Index is the place among the sandbox's stubs of the one that came nearest.
	Index   int    `json:"index"`
	Message string `json:"message"`
}

// TriggerState is TriggerSpace for the invocation of a trigger, which may be in a sandbox.
func (inv *Invocation) TriggerState() store.Space {
	if inv.UsesMockState() {
		return inv.MockState()
	}
	return inv.Spaces.Triggers
}

// ReplayState gives the space that has how far each replay has got.
func (inv *Invocation) ReplayState() store.Space {
	if inv.UsesMockState() {
		return inv.MockState()
	}
	return inv.Spaces.Turns
}
