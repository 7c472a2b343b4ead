package engine

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/sandbox"
)

// NoticeTopic is the store's topic for notices, each of which is a Notice as JSON.
const NoticeTopic = "notices"

// maxNoticeBytes bounds a notice, since every replica gets it and may queue it.
const maxNoticeBytes = 1 << 20

// Notice is a notification for listening clients, with its secrets masked. Replicas of different releases may run
// together, so the JSON names must not change.
type Notice struct {
	Method string       `json:"method"`
	Params protocol.Raw `json:"params"`
	Meta   protocol.Raw `json:"meta"`
	// To has the ids of the callers that it is for, unless it is for All.
	All    bool           `json:"all,omitzero"`
	To     []string       `json:"to,omitzero"`
	Source sandbox.Source `json:"source,omitzero"`
	// From names the MCP upstream that sent it, or is empty for a step's. Such a notice stays on its replica.
	From string `json:"-"`
}

// IsFor reports whether the notice is addressed to a caller.
func (n *Notice) IsFor(caller Caller) bool { return n.All || slices.Contains(n.To, caller.Name()) }

// NoticePeer is a Peer that is shown the notices which its call sends, as an operator's tools are.
type NoticePeer interface{ Noticed(*Notice) }

// Broadcast sends a notification to the listeners of every replica: all of them, or those of some callers.
func (r *Runner) Broadcast(method string, params, meta protocol.Object, all bool, to []string) error {
	masked := redactNotification(r.Outbound(r.Invocation), method, params, meta)
	notice := &Notice{Method: method, Params: masked.Params.Raw(), Meta: masked.Meta.Raw(), All: all, To: to, Source: r.source()}
	data, err := json.Marshal(notice)
	if err != nil {
		return fmt.Errorf("writing %s: %w", method, err)
	}
	if len(data) > maxNoticeBytes {
		return Failf(protocol.CodeInternal, "%s was not sent: it takes %d bytes, and a notification to listeners may take %d", method, len(data), maxNoticeBytes)
	}
	if err := r.BeforeWrite(""); err != nil {
		return err
	}
	if peer, ok := r.Peer.(NoticePeer); ok {
		peer.Noticed(notice)
	}
	if err := r.Store.Publish(r.Ctx, NoticeTopic, data); err != nil {
		return r.StoreFailed(err)
	}
	return nil
}
