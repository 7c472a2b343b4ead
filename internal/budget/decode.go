package budget

import (
	"context"

	"mcpproxy/internal/protocol"
)

// Decode is protocol.Decode, charged to the account of a context. A value that is too large is refused before it is built.
func Decode(ctx context.Context, data []byte) (any, error) {
	v, _, err := DecodeOnly(ctx, data, protocol.SelectAll)
	return v, err
}

// DecodeOnly is Decode for some parts of a value. It also gives the bytes that it charged, for a refund.
func DecodeOnly(ctx context.Context, data []byte, parts *protocol.Selection) (v any, charged int, err error) {
	if parts == nil {
		return nil, 0, nil
	}
	v, err = parts.Decode(data, func(bytes int) error {
		charged = bytes
		return Charge(ctx, bytes)
	})
	if err != nil {
		return nil, 0, err
	}
	return v, charged, nil
}

// DecodeFields is DecodeOnly for an object that has been opened.
func DecodeFields(ctx context.Context, fields protocol.Object, parts *protocol.Selection) (_ map[string]any, charged int, _ error) {
	fields = fields.Filter(parts.Keeps)
	charged = protocol.ObjectSize(len(fields))
	if err := Charge(ctx, charged); err != nil {
		return nil, 0, err
	}
	object := make(map[string]any, len(fields))
	for _, m := range fields {
		v, bytes, err := DecodeOnly(ctx, m.Value, parts.Field(m.Name))
		if err != nil {
			From(ctx).Refund(charged)
			return nil, 0, err
		}
		object[m.Name], charged = v, charged+bytes
	}
	return object, charged, nil
}
