package result

import (
	"context"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
)

// chargeEncoding charges for what a value becomes in a result: its JSON, the text that repeats that, or its base64.
func (f Format) chargeEncoding(ctx context.Context, v any) error {
	size := budget.EncodedSize(ctx, v)
	cost := size
	switch v.(type) {
	case protocol.Raw: // which is sent as it is
		cost = 0
		if f.Kind != protocol.Method {
			cost = quotedSize(size)
		}
	case []byte:
	case string:
		if cost = quotedSize(size); f.Kind == protocol.Tool && f.Schema != nil {
			cost *= 2
		}
	default:
		if f.Kind != protocol.Method && f.Kind != protocol.Trigger {
			cost += quotedSize(size)
		}
	}
	if f.Kind == protocol.Prompt || f.Kind == protocol.Resource {
		cost *= 3 // the text is copied into an object, and that into a list
	}
	return budget.Charge(ctx, cost)
}

// quotedSize is about how long n bytes of JSON or text are with the escapes of a string.
func quotedSize(n int) int { return n + n/4 }
