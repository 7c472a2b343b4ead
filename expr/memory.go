package expr

import (
	"errors"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
)

const (
	// maxAllocated bounds the bytes that one evaluation allocates where no account does, such as at load.
	maxAllocated = 256 << 20
	// chargeStep is how much an evaluation allocates between charges to its account.
	chargeStep = 32 << 10
)

var errMemory = errors.New("the expression needs too much memory; work on fewer or smaller values")

// allocate counts bytes that the running expression allocates, whether or not it keeps them.
func (s *Scope) allocate(bytes int) error {
	s.allocated += bytes
	unpaid := s.allocated - s.charged
	if unpaid < chargeStep {
		return nil
	}
	account := budget.From(s.ctx)
	if account == nil && s.allocated > maxAllocated {
		return errMemory
	}
	if err := account.Charge(s.ctx, unpaid); err != nil {
		return err
	}
	s.charged = s.allocated
	return nil
}

func (s *Scope) charge(bytes int) { raiseIf(s.allocate(bytes)) }

// settle ends an evaluation, and gives back what its value does not hold.
func (s *Scope) settle(v any) {
	if s.charged > 0 {
		budget.From(s.ctx).Refund(s.charged - protocol.SizeUpTo(v, s.charged))
	}
	s.allocated, s.charged = 0, 0
}

// chargeValue charges for a new value, but not for the values inside it.
func chargeValue(v, scope any) any {
	scope.(*Scope).charge(protocol.OwnSize(v))
	return v
}

// chargeText is chargeValue for an operation that copies text but shares lists.
func chargeText(v, scope any) any {
	if text, ok := v.(string); ok {
		scope.(*Scope).charge(len(text))
	}
	return v
}

// chargeWriting charges ahead of writing a list or an object as text. One that holds the same parts many times over can
// be far longer as text than it is in memory.
func chargeWriting(v, scope any) any {
	switch v.(type) {
	case []any, map[string]any:
		scope.(*Scope).charge(maxAllocated - roomAfterText(v, maxAllocated))
	}
	return v
}

// roomAfterText takes about the length of a value as JSON from room, and stops counting below zero.
func roomAfterText(v any, room int) int {
	switch v := v.(type) {
	case string:
		room -= len(v)
	case []byte:
		room -= len(v)
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = roomAfterText(v[i], room)
		}
	case map[string]any:
		for key, field := range v {
			if room = roomAfterText(field, room-len(key)); room < 0 {
				break
			}
		}
	}
	return room - 4
}
