package protocol

import (
	"slices"
	"strings"
)

// Revision is a version of MCP. Revisions are dates, so they compare as text.
type Revision string

// The revisions that the proxy speaks.
const (
	Rev20241105 Revision = "2024-11-05"
	Rev20250326 Revision = "2025-03-26"
	Rev20250618 Revision = "2025-06-18"
	Rev20251125 Revision = "2025-11-25"
	Rev20260728 Revision = "2026-07-28"

	LatestLegacy = Rev20251125
	Latest       = Rev20260728
)

// Revisions lists what the proxy speaks, newest first.
func Revisions() []Revision {
	return []Revision{Rev20260728, Rev20251125, Rev20250618, Rev20250326, Rev20241105}
}

// Known reports whether the proxy speaks r.
func (r Revision) Known() bool { return slices.Contains(Revisions(), r) }

// Modern reports whether r carries its version and capabilities in each request, and so has no handshake.
func (r Revision) Modern() bool { return r >= Rev20260728 }

// TasksExtension is served by the proxy itself, and only in the modern era.
// https://modelcontextprotocol.io/seps/2663-tasks-extension
const TasksExtension = "io.modelcontextprotocol/tasks"

// Client is what a client said of itself, in a handshake or in one request. Either part may be nil.
type Client struct {
	Info         Raw
	Capabilities Raw
	// Operator means that it is the proxy's own: the console, or a command.
	Operator bool
}

// Declares reports whether the client has an extension, a capability ("sampling") or a part of one ("sampling.tools").
func (c Client) Declares(name string) bool {
	declared, _ := ParseObject(c.Capabilities)
	outer, inner := splitCapability(name)
	if inner == "" {
		return declared.Get(outer).Kind() == '{'
	}
	return declared.Object(outer).Get(inner).Kind() == '{'
}

func splitCapability(name string) (outer, inner string) {
	if strings.Contains(name, "/") {
		return "extensions", name
	}
	outer, inner, _ = strings.Cut(name, ".")
	return outer, inner
}

// LogLevel is the severity of a notifications/message.
type LogLevel string

func (l LogLevel) rank() int {
	return slices.Index([]LogLevel{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, l)
}

// Valid reports whether the protocol has this level.
func (l LogLevel) Valid() bool { return l.rank() >= 0 }

// Allows reports whether a client that asked for l wants a message. The empty level wants none.
func (l LogLevel) Allows(message LogLevel) bool { return l != "" && message.rank() >= l.rank() }
