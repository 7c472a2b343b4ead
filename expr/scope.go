package expr

import (
	"context"
	"sync"

	"github.com/expr-lang/expr/vm"
)

// Scope holds the names of one request. It serves one goroutine at a time: Fork it for others.
type Scope struct {
	ctx    context.Context
	random Random
	// A request binds so few names that a scan beats a map.
	bindings []binding
	machine  vm.VM
	// allocated estimates the bytes that the running expression has allocated.
	allocated int
}

type binding struct {
	name  string
	value any
}

var scopes = sync.Pool{New: func() any { return new(Scope) }}

// NewScope gives an empty scope, whose loops stop when ctx ends.
func NewScope(ctx context.Context) *Scope {
	s := scopes.Get().(*Scope)
	s.ctx = ctx
	return s
}

// Release recycles the scope. Values that it produced stay valid.
func (s *Scope) Release() {
	clear(s.bindings)
	s.ctx, s.random, s.bindings = nil, nil, s.bindings[:0]
	clear(s.machine.Stack[:cap(s.machine.Stack)])
	clear(s.machine.Variables)
	scopes.Put(s)
}

// Set binds a name, replacing its earlier value.
func (s *Scope) Set(name string, v any) {
	if b := s.find(name); b != nil {
		b.value = v
		return
	}
	s.bindings = append(s.bindings, binding{name, v})
}

// Get gives a name's value, or nil if it was never set.
func (s *Scope) Get(name string) any {
	if b := s.find(name); b != nil {
		return b.value
	}
	return nil
}

func (s *Scope) find(name string) *binding {
	for i := range s.bindings {
		if s.bindings[i].name == name {
			return &s.bindings[i]
		}
	}
	return nil
}

// Fork gives an independent scope with the same names.
func (s *Scope) Fork(ctx context.Context) *Scope {
	fork := NewScope(ctx)
	fork.bindings = append(fork.bindings, s.bindings...)
	return fork
}

// SetContext replaces the context that stops loops.
func (s *Scope) SetContext(ctx context.Context) { s.ctx = ctx }
