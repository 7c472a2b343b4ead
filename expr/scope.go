package expr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

// Scope holds the names of one request. It serves one goroutine at a time: Fork it for others.
type Scope struct {
	ctx    context.Context
	random Random
	// A request binds so few names that a scan beats a map.
	bindings []binding
	machine  vm.VM
	// allocated estimates the bytes that the running expression has allocated, and charged is how many of them its
	// account has paid for. patternRoom is the part that was for compiling patterns.
	allocated, charged, patternRoom int
	// err, unless nil, fails every expression.
	err error
	// iterations counts the turns of all the loops of the running expression.
	iterations int
}

type binding struct {
	name  string
	value any
	// version goes up each time that it is set. It is zero for one that came with a Fork.
	version int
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
	s.ctx, s.random, s.err, s.bindings = nil, nil, nil, s.bindings[:0]
	clear(s.machine.Stack[:cap(s.machine.Stack)])
	clear(s.machine.Variables)
	scopes.Put(s)
}

// Set binds a name, replacing its earlier value.
func (s *Scope) Set(name string, v any) {
	if b := s.find(name); b != nil {
		b.value, b.version = v, b.version+1
		return
	}
	s.bindings = append(s.bindings, binding{name, v, 1})
}

// Fail makes every expression fail with err, which says why a name could not be given its value. Nil changes nothing.
func (s *Scope) Fail(err error) { s.err = cmp.Or(s.err, err) }

// Context gives the context that stops loops, and whose account pays for what expressions allocate.
func (s *Scope) Context() context.Context { return s.ctx }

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
	fork.err = s.err
	for _, b := range s.bindings {
		fork.bindings = append(fork.bindings, binding{b.name, b.value, 0})
	}
	return fork
}

// Versions gives the names that were set on this scope itself, and not on the one that it was forked from. Each has a
// number that changes whenever it is set.
func (s *Scope) Versions() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for _, b := range s.bindings {
			if b.version > 0 && !yield(b.name, b.version) {
				return
			}
		}
	}
}

// SetContext replaces the context that stops loops.
func (s *Scope) SetContext(ctx context.Context) { s.ctx = ctx }

const (
	// vmBudget is expr's own bound, in list items and bytes of text. It acts before repeat, join and + allocate,
	// but counts only growth, so it misses a loop that copies a long text again and again.
	vmBudget = 32 << 20
	// maxRange bounds the items of a range.
	maxRange = 2_000_000
	// loopCost is what the VM keeps for each loop that it begins, until the evaluation ends.
	loopCost = 160
	// maxReusable is the allocation above which a VM has grown too large to reuse.
	maxReusable = 64 << 10
)

// jsonTypeNames turns the Go types in expr's messages into JSON's.
var jsonTypeNames = strings.NewReplacer(
	"interface conversion: interface {} is", "a value is",
	"map[string]interface {}", "object", "[]interface {}", "array", "interface {}", "any", "[]uint8", "bytes",
	"json.Number", "number", "float64", "number", "<nil>", "nil", "not bool", "not true or false",
	"memory budget exceeded", errMemory.Error(),
)

// raisedError carries an error of this package through the VM, which recovers it.
type raisedError struct{ error }

func raise(format string, args ...any) any { panic(raisedError{fmt.Errorf(format, args...)}) }

func raiseIf(err error) {
	if err != nil {
		panic(raisedError{err})
	}
}

func must[T any](v T, err error) T {
	raiseIf(err)
	return v
}

func (s *Scope) run(program *vm.Program) (any, error) {
	if s.err != nil {
		return nil, s.err
	}
	s.patternRoom, s.iterations, s.machine.MemoryBudget = 0, 0, vmBudget
	v, err := s.machine.Run(program, s)
	if err != nil || s.allocated > maxReusable {
		s.machine = vm.VM{}
	}
	s.settle(v)
	if err == nil {
		return v, nil
	}
	if own, ok := errors.AsType[raisedError](err); ok {
		return nil, own.error
	}
	if located, ok := errors.AsType[*file.Error](err); ok {
		err = errors.New(oneLine(jsonTypeNames.Replace(located.Message)))
	}
	return nil, err
}

// beginLoop charges for a loop, and checks that it runs over a list.
func beginLoop(list, scope any) any {
	s := scope.(*Scope)
	if span, ok := list.([]int); ok {
		// A range is garbage once its loop ends, and the deadline bounds how many are made.
		s.charge(loopCost + min(8*len(span), 64))
		return list
	}
	s.charge(loopCost)
	return needList(list)
}

// checkContext ends a loop whose context is done. Asking reads the clock, which costs much beside a plain iteration,
// so it asks only now and then.
func checkContext(v, scope any) any {
	const interval = 8
	s := scope.(*Scope)
	if s.iterations%interval == 0 {
		raiseIf(s.ctx.Err())
	}
	s.iterations++
	return v
}
