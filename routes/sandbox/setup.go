package sandbox

import (
	"cmp"
	"sync"
	"sync/atomic"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// SetupFile is what problems call the text of a setup.
const SetupFile = "body"

// Setup is the stubs, starting values and faults of a sandbox. It holds nothing of a config, so it outlasts a reload.
// It belongs to one sandbox, its exported fields never change, and its zero value is empty.
type Setup struct {
	config.Sandbox
	// Text is what it was read from.
	Text []byte
	// StartingState has the values under State.
	StartingState map[string]protocol.Raw
	// Wanted has, for each stub, the params under its when or params.
	Wanted []map[string]any

	// usedUp marks each stub whose times this process has seen run out, so that later calls need not ask the store.
	usedUp []atomic.Bool
}

// ParseSetup reads a setup. It is usable only if no problem is an error, and nil if the text can't be parsed.
func ParseSetup(text []byte) (*Setup, node.Problems) {
	decl, problems := config.DecodeSandbox(SetupFile, text)
	if decl == nil {
		return nil, problems
	}
	setup := &Setup{Sandbox: *decl, Text: text, StartingState: map[string]protocol.Raw{}}
	setup.Wanted, setup.usedUp = make([]map[string]any, len(decl.Stubs)), make([]atomic.Bool, len(decl.Stubs))
	for i, stub := range decl.Stubs {
		if stub != nil && !stub.Broken {
			setup.Wanted[i], _ = cmp.Or(stub.When, stub.Params).Value().(map[string]any)
		}
	}
	for _, e := range decl.State {
		setup.StartingState[e.Key] = e.Value.JSON()
	}
	return setup, problems
}

// setupCache spares a call from reading and parsing its sandbox's setup. An id always stands for the same setup.
type setupCache struct {
	// maxBytes bounds the text of the setups, which take several times that once they are parsed.
	maxBytes int

	mu    sync.Mutex // guards all below
	byID  map[string]*Setup
	bytes int
}

// cachedSize counts a small setup for more than its text, so that their number is bounded too.
func (s *Setup) cachedSize() int { return len(s.Text) + 2048 }

func (c *setupCache) get(id string) *Setup {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byID[id]
}

func (c *setupCache) drop(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if setup := c.byID[id]; setup != nil {
		c.bytes -= setup.cachedSize()
		delete(c.byID, id)
	}
}

// put drops other setups, at random, to make room.
func (c *setupCache) put(id string, setup *Setup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil {
		c.byID = map[string]*Setup{}
	} else if c.byID[id] != nil {
		return
	}
	c.bytes += setup.cachedSize()
	for other, cached := range c.byID {
		if c.bytes <= c.maxBytes {
			break
		}
		c.bytes -= cached.cachedSize()
		delete(c.byID, other)
	}
	c.byID[id] = setup
}
