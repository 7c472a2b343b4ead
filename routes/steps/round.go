package steps

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// runRound runs a loop's steps once. Its outcome is kept only if something will read it, and within the call's allowance.
func runRound(r *engine.Runner, steps []*engine.Step, collected bool) (any, error) {
	outcome, err := r.Steps(steps)
	if !collected || err != nil {
		return nil, err
	}
	limit := int64(r.Config.Server.Limits.ResponseBytes)
	if r.Collected.Add(limit-roomAfter(outcome, limit)) > limit {
		return nil, engine.Failf(protocol.CodeBadUpstream, "The outcomes that %s collects take more than %d bytes (server.limits.response_bytes)", r.Name, limit)
	}
	return outcome, nil
}

// roomAfter takes about an outcome's size from room, and stops counting below zero. An inner loop has counted its own.
func roomAfter(outcome any, room int64) int64 {
	switch v := outcome.(type) {
	case *engine.Reply:
		room -= int64(v.Size())
	case string:
		room -= int64(len(v))
	case []byte:
		room -= int64(len(v))
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = roomAfter(v[i], room-8)
		}
	case map[string]any:
		for key, field := range v {
			if room = roomAfter(field, room-8-int64(len(key))); room < 0 {
				break
			}
		}
	}
	return room
}
