package store

import (
	"errors"
	"strconv"
	"testing"
	"time"
)

func TestRefusedWritesDoNotEachSweepALargeSpace(t *testing.T) {
	const keys = 100_000
	now := time.Unix(1e9, 0)
	memory := NewMemory(func() time.Time { return now })
	defer func() { _ = memory.Close() }()
	s := memory.Space("test", Bounds{Keys: keys, Bytes: 1 << 30}).(*memorySpace)
	sweeps := map[int64]bool{}
	for i := range keys + 20 {
		err := s.Set(t.Context(), Key{Group: "g", Name: strconv.Itoa(i)}, []byte("v"), time.Hour)
		if errors.Is(err, ErrFull) != (i >= keys) {
			t.Fatalf("write %d: %v", i, err)
		}
		if err != nil {
			// This is how long a sweep may take on a busy machine.
			sweeps[s.swept.Load()], now = true, now.Add(150*time.Millisecond)
		}
	}
	if len(sweeps) > 3 {
		t.Errorf("20 refusals made %d sweeps", len(sweeps))
	}
}
