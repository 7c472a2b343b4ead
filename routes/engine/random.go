package engine

import (
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
)

// Sampler makes up a JSON value.
type Sampler func(*rand.Rand) (protocol.Raw, error)

// Seed makes faults, fake, uuid and example repeat: the nth call of a route gets the same values in every run,
// whatever other routes are called meanwhile.
type Seed struct {
	Value uint64
	// calls maps a route's name to its *atomic.Uint64 count of the calls that have drawn.
	calls sync.Map
}

// countDraw gives the number of this call among those of a route that have drawn. A sandbox has counts of its own.
func (r *Runner) countDraw(route string) uint64 {
	if r.Sandbox != nil {
		// If the store fails, the call goes on with values that may not repeat.
		if n, _, err := r.MockState().Incr(r.Ctx, store.Key{Group: "seed", Name: route}, 0, 0); err == nil {
			return uint64(n)
		}
	}
	count, _ := r.Seed.calls.LoadOrStore(route, new(atomic.Uint64))
	return count.(*atomic.Uint64).Add(1)
}

func (s *Seed) generator(route string, call uint64) *rand.Rand {
	name := fnv.New64a()
	_, _ = name.Write([]byte(route))
	// PCG's streams from nearby seeds start alike, so one generator is used to seed the next.
	mixer := rand.NewPCG(s.Value, name.Sum64()+call*0x9E3779B97F4A7C15)
	return rand.New(rand.NewPCG(mixer.Uint64(), mixer.Uint64()))
}

// Rand implements expr.Random.
func (r *Runner) Rand() *rand.Rand {
	if r.Seed == nil && r.position != nil {
		return r.position.generator()
	}
	if r.seeded == nil && r.Seed != nil {
		route := string(r.Callee.Kind) + " " + r.Callee.Name
		r.seeded = r.Seed.generator(route, r.countDraw(route))
	}
	return r.seeded
}

// Now is what now() gives.
func (r *Runner) Now() time.Time { return r.Clock.Now() }

// Generator gives the seeded generator, or else one that need not repeat.
func (r *Runner) Generator() *rand.Rand {
	if seeded := r.Rand(); seeded != nil {
		return seeded
	}
	return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
}

// childGenerator gives a concurrent step a generator of its own, so that the order in which such steps run changes nothing.
func (r *Runner) childGenerator() *rand.Rand {
	if r.Seed == nil {
		return nil
	}
	return rand.New(rand.NewPCG(r.Rand().Uint64(), r.Rand().Uint64()))
}

// ErrNoExample is the error of example() in a program that has none.
var ErrNoExample = errors.New("example() needs the route to have a result schema")

// Example implements expr.Random.
func (r *Runner) Example() (any, error) {
	if r.Program.Example == nil {
		return nil, ErrNoExample
	}
	raw, err := r.Program.Example(r.Generator())
	if err != nil {
		return nil, err
	}
	return protocol.Decode(raw)
}
