package engine

import (
	"mcpproxy/config"
	"mcpproxy/internal/store"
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
	const maxKeys = 1_000_000
	callerPartBytes := int64(limits.PartBytes) / 4
	state, small := store.Bounds{Keys: maxKeys, Bytes: int64(limits.StateBytes)}, store.Bounds{Keys: maxKeys, Bytes: 256 << 20}
	keys := store.Bounds{Keys: 16, Bytes: 4096}
	tasks := store.Bounds{Keys: limits.Tasks, Bytes: int64(limits.AllTaskBytes()), GroupKeys: limits.CallerTasks, GroupBytes: int64(limits.CallerTaskBytes())}
	taskValues := store.Bounds{Keys: maxKeys, Bytes: tasks.Bytes, GroupBytes: tasks.GroupBytes}
	return Spaces{
		Tasks: s.Space("tasks", durable(tasks)), TaskValues: s.Space("task-values", durable(taskValues)),
		Workers: s.Space("workers", durable(small)), LastingKeys: s.Space("lasting-keys", durable(keys)),
		State: s.Space("state", durable(state)), Turns: s.Space("state", state),
		MockState: s.Space("mock-state", state), Rates: s.Space("rates", small), Seals: s.Space("seals", small),
		Cache:           s.Space("cache", store.Bounds{Keys: maxKeys, Bytes: int64(limits.CacheBytes), Evict: true}),
		Parts:           s.Space("parts", store.Bounds{Keys: maxKeys, Bytes: int64(limits.PartBytes), GroupBytes: callerPartBytes}),
		CallerPartBytes: callerPartBytes,
		Triggers:        s.Space("triggers", durable(small)),
		SignIns:         s.Space("sign-ins", durable(small)),
		Keys:            s.Space("keys", keys),
	}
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
