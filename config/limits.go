package config

import (
	"cmp"
	"time"
)

// Limits bounds the work that one client or upstream can cause.
type Limits struct {
	Origin
	Memory        Size          `key:"memory" positive:"true" doc:"What calls, state and the cache may hold together. Default: three quarters of GOMEMLIMIT or the container's limit, or else 1GiB."`
	MessageBytes  Size          `key:"message_bytes" positive:"true" default:"16MiB" doc:"The largest message that a client may send."`
	ResponseBytes Size          `key:"response_bytes" positive:"true" default:"64MiB" doc:"The largest upstream reply, after decompression."`
	Depth         int           `key:"depth" positive:"true" default:"128" doc:"How deeply a message may nest."`
	InFlight      int           `key:"in_flight" positive:"true" default:"4096" doc:"Calls running at once; more are refused."`
	Sessions      int           `key:"sessions" positive:"true" default:"100000" doc:"Legacy sessions and listening streams held at once."`
	SessionIdle   time.Duration `key:"session_idle" positive:"true" default:"24h" doc:"How long an unused legacy session is kept."`
	AskWait       time.Duration `key:"ask_wait" positive:"true" default:"10m" doc:"How long a client has to answer a question."`
	StateBytes    Size          `key:"state_bytes" positive:"true" doc:"The size of all state together; more is refused. Default: a quarter of memory, and at least 256MiB in a file or Redis."`
	CacheBytes    Size          `key:"cache_bytes" positive:"true" doc:"The size of all cached results together; more evicts some. Default: a sixteenth of memory."`
	PartBytes     Size          `key:"part_bytes" positive:"true" doc:"The size of all parts that wait for read_more. One caller may have a quarter. Default: 3/64 of memory."`
	Tasks         int           `key:"tasks" positive:"true" default:"100000" doc:"Tasks kept at once, running or ended; more are refused."`
	TaskBytes     Size          `key:"task_bytes" positive:"true" default:"16MiB" doc:"The size of one task's values or result. All tasks together may take 64 times that."`
	Sandboxes     int           `key:"sandboxes" positive:"true" default:"1000" doc:"Sandboxes held at once; more are refused."`
	SandboxBytes  Size          `key:"sandbox_bytes" positive:"true" default:"4MiB" doc:"The size of one sandbox's stubs and state; more is refused. Its calls may take a quarter as much again."`
	SandboxIdle   time.Duration `key:"sandbox_idle" positive:"true" default:"1h" doc:"How long an unused sandbox is kept."`
}

// minMemory is the least with which calls of the usual size can run.
const minMemory = 16 << 20

func (l *Limits) check(c *checker) {
	if l.Memory > 0 && l.Memory < minMemory {
		c.d.failf(l.At("memory"), "", "server.limits.memory must be at least %s", Size(minMemory))
	}
}

// fillMemory sets the limits that default to a share of another. Process is Options.ProcessMemory.
func (l *Limits) fillMemory(process int64) {
	if l.Memory == 0 && process > 0 {
		// The rest is for the config, and for garbage between collections.
		l.Memory = max(Size(process)/4*3, minMemory)
	}
	l.Memory = cmp.Or(l.Memory, 1<<30)
	l.StateBytes = cmp.Or(l.StateBytes, max(l.Memory/4, 256<<20))
	l.CacheBytes = cmp.Or(l.CacheBytes, l.Memory/16)
	l.PartBytes = cmp.Or(l.PartBytes, l.Memory/64*3)
}

// StateMemory is what state of every kind may hold together in the process's memory.
func (l *Limits) StateMemory() Size {
	if l.Has("state_bytes") {
		return max(l.Memory/4, l.StateBytes)
	}
	return l.Memory / 4
}

// SessionMemory is the same for legacy sessions and other small records. At 1 GiB it fits the default number of sessions.
func (l *Limits) SessionMemory() Size { return l.Memory / 64 * 3 }

// CallMemory is what all running calls and open streams may hold together.
func (l *Limits) CallMemory() Size { return l.Memory / 64 * 37 }

// JournalMemory is what the admin listener's journal may hold.
func (l *Limits) JournalMemory() Size { return l.Memory / 64 }

// IdleConnections is how many may be open with no request. At about 20 KB each, they add up to a sixth to Memory.
func (l *Limits) IdleConnections() int { return int(l.Memory / (128 << 10)) }
