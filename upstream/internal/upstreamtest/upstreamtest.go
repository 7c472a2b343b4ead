// Package upstreamtest has the checks that the tests of the upstream packages share.
package upstreamtest

import (
	"errors"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// Eventually waits until holds is true, and fails the test if that takes too long.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// WantFailure fails the test unless err is a failure with this code, and not an error that a server answered with.
func WantFailure(t *testing.T, err error, code int) *upstream.Error {
	t.Helper()
	failure, ok := errors.AsType[*upstream.Error](err)
	if _, answered := errors.AsType[*protocol.Error](err); !ok || answered || failure.Code != code {
		t.Fatalf("got error %v (%#v), want an upstream failure with code %d", err, failure, code)
	}
	return failure
}
