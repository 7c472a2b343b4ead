package engine

import (
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/store"
	"mcpproxy/routes/sandbox"
)

// Spaces are the parts of the store that invocations use.
type Spaces struct {
	State, MockState, Cache, Rates, Seals, Keys, Triggers store.Space
	// Turns has how far each replay has got. It is State itself, unless the store keeps that in a file.
	Turns store.Space
	// Tasks has each caller's tasks, TaskValues their large values, and Workers says which process runs which.
	Tasks, TaskValues, Workers store.Space
	// Parts has those of large results that wait for read_more, of which one caller may have CallerPartBytes.
	Parts           store.Space
	CallerPartBytes int64
	// LastingKeys seal what outlives a process.
	LastingKeys store.Space
	// SignIns has the sealed tokens of sign-ins to upstreams.
	SignIns store.Space
}

// OpenSpaces gives them under a config's limits. Their names are part of the stored format.
// A durable one is in the store's file only for a config of which Plan.NeedsDurableStore says so.
func OpenSpaces(s store.Store, limits *config.Limits) Spaces {
	const maxKeys, otherBytes = 1_000_000, 256 << 20
	bounds := func(bytes config.Size, pool store.Pool) store.Bounds {
		return store.Bounds{Keys: maxKeys, Bytes: int64(bytes), Pool: pool}
	}
	state, small := bounds(limits.StateBytes, statePool(limits)), bounds(otherBytes, smallPool(limits))
	keys := store.Bounds{Keys: 16, Bytes: 4096}

	taskPool := unlessSet(limits, statePool(limits), "tasks", "task_bytes")
	tasks, taskValues := bounds(limits.AllTaskBytes(), taskPool), bounds(limits.AllTaskBytes(), taskPool)
	tasks.Keys = limits.Tasks

	cache := bounds(limits.CacheBytes, unlessSet(limits, store.Pool{Name: "cache", Bytes: int64(limits.CacheBytes)}, "cache_bytes"))
	cache.Evict = true
	// A share would be too little for one large result, so several callers must have room for more than that.
	parts := bounds(limits.PartBytes, unlessSet(limits, store.Pool{Name: "parts", Bytes: int64(limits.PartBytes)}, "part_bytes"))
	parts.GroupBytes = parts.Bytes / 4

	return Spaces{
		State: s.Space("state", durable(state)), Turns: s.Space("state", state), MockState: s.Space("mock-state", state),
		Tasks: s.Space("tasks", durable(tasks)), TaskValues: s.Space("task-values", durable(taskValues)),
		Workers: s.Space("workers", durable(bounds(otherBytes, taskPool))), Triggers: s.Space("triggers", durable(bounds(otherBytes, state.Pool))),
		Rates: s.Space("rates", small), Seals: s.Space("seals", small), SignIns: s.Space("sign-ins", durable(small)),
		Keys: s.Space("keys", keys), LastingKeys: s.Space("lasting-keys", durable(keys)),
		Cache: s.Space("cache", cache), Parts: s.Space("parts", parts), CallerPartBytes: parts.GroupBytes,
	}
}

// OpenSandboxes is OpenSpaces for the spaces of sandboxes.
func OpenSandboxes(s store.Store, limits *config.Limits) *sandbox.Registry {
	// Journals fill by themselves, and must leave room for state.
	calls := statePool(limits)
	calls.SpaceBytes = calls.Bytes / 2
	return sandbox.NewRegistry(s, limits, sandbox.Pools{
		Names: unlessSet(limits, smallPool(limits), "sandboxes"), Data: statePool(limits), Calls: unlessSet(limits, calls, "sandboxes", "sandbox_bytes"),
	})
}

// SessionPool is the memory of legacy sessions. They last long, and so must leave room for the others in their pool.
func SessionPool(limits *config.Limits) store.Pool {
	pool := smallPool(limits)
	pool.SpaceBytes = pool.Bytes / 8 * 7
	return unlessSet(limits, pool, "sessions")
}

func statePool(limits *config.Limits) store.Pool {
	return store.Pool{Name: "state", Bytes: int64(limits.StateMemory())}
}

func smallPool(limits *config.Limits) store.Pool {
	return store.Pool{Name: "small", Bytes: int64(limits.SessionMemory())}
}

// unlessSet gives no pool if the config sets one of these limits, which is then the only bound.
func unlessSet(limits *config.Limits, pool store.Pool, keys ...string) store.Pool {
	if slices.ContainsFunc(keys, limits.Has) {
		return store.Pool{}
	}
	return pool
}

func durable(bounds store.Bounds) store.Bounds {
	bounds.Durable = true
	return bounds
}

// LiveState gives the spaces that a reset of live state must clear.
func (s Spaces) LiveState() []store.Space {
	if s.Turns == s.State {
		return []store.Space{s.State}
	}
	return []store.Space{s.State, s.Turns}
}
