package engine_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/routes/engine"
)

// The timeout must end as the standard one does, whether or not anything has waited on it.
func TestRealClockTimeout(t *testing.T) {
	for _, waited := range []bool{false, true} {
		for ending, want := range map[string]error{"none": nil, "deadline": context.DeadlineExceeded, "cancel": context.Canceled, "parent": context.Canceled} {
			synctest.Test(t, func(t *testing.T) {
				parent, cancelParent := context.WithCancel(t.Context())
				defer cancelParent()
				ctx, cancel := engine.RealClock{}.WithTimeout(parent, time.Second)
				defer cancel()
				if waited {
					ctx.Done()
				}
				switch ending {
				case "deadline":
					time.Sleep(2 * time.Second)
				case "cancel":
					cancel()
				case "parent":
					cancelParent()
				}
				err := ctx.Err()
				child, stop := context.WithCancel(ctx)
				defer stop()
				if !errors.Is(err, want) || !errors.Is(child.Err(), want) {
					t.Errorf("ended by %s, waited on %t: got %v, and %v in a child; want %v", ending, waited, err, child.Err(), want)
				}
			})
		}
	}
}
