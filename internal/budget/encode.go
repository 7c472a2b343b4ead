package budget

import (
	"context"

	"mcpproxy/internal/protocol"
)

// EncodedSize is about how long a value is as JSON, for a charge ahead of writing it. A value may hold another many
// times over, so it stops counting once the account of ctx could never hold the text.
func EncodedSize(ctx context.Context, v any) int {
	if room := roomAfterJSON(v, freeBytes); room >= 0 {
		return freeBytes - room
	}
	limit := From(ctx).Limit()
	return limit - roomAfterJSON(v, limit)
}

// roomAfterJSON takes about a value's length as JSON from room, and stops below zero.
func roomAfterJSON(v any, room int) int {
	switch v := v.(type) {
	case string:
		return room - len(v) - len(`""`)
	case protocol.Raw:
		return room - len(v)
	case protocol.Number:
		return room - len(v)
	case []byte:
		return room - len(v)/3*4 - len(`"===="`)
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = roomAfterJSON(v[i], room-len(","))
		}
	case map[string]any:
		for key, field := range v {
			if room = roomAfterJSON(field, room-len(key)-len(`"":,`)); room < 0 {
				break
			}
		}
	default:
		return room - 6
	}
	return room - len("[]")
}
