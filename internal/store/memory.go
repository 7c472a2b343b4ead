package store

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"
)

// sweepEvery is how long an expired key may hold memory.
const sweepEvery = 10 * time.Second

// Memory is the store of a single replica.
type Memory struct {
	now    func() time.Time
	ledger ledger

	mu          sync.Mutex // guards all below
	spaces      map[string]*memorySpace
	subscribers map[string][]*subscriber
	sweeper     *time.Timer // nil once closed
}

type subscriber struct{ receive func([]byte) }

// NewMemory makes an empty store whose keys expire by the given clock.
func NewMemory(now func() time.Time) *Memory {
	m := &Memory{now: now, ledger: ledger{byPool: map[string][]*memorySpace{}}, spaces: map[string]*memorySpace{}, subscribers: map[string][]*subscriber{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweeper = time.AfterFunc(sweepEvery, m.sweep)
	return m
}

func (m *Memory) sweep() {
	m.mu.Lock()
	spaces := slices.Collect(maps.Values(m.spaces))
	if m.sweeper != nil {
		m.sweeper.Reset(sweepEvery)
	}
	m.mu.Unlock()
	for _, space := range spaces {
		space.sweep()
	}
}

// Space implements Store.
func (m *Memory) Space(name string, bounds Bounds) Space {
	m.mu.Lock()
	defer m.mu.Unlock()
	space := m.spaces[name]
	if space == nil {
		space = &memorySpace{clock: m.now, start: time.Now(), seed: maphash.MakeSeed(), ledger: &m.ledger}
		m.spaces[name] = space
	}
	space.setBounds(bounds)
	return space
}

// Publish implements Store.
func (m *Memory) Publish(_ context.Context, topic string, message []byte) error {
	m.mu.Lock()
	subscribers := m.subscribers[topic]
	m.mu.Unlock()
	for _, s := range subscribers {
		s.receive(message)
	}
	return nil
}

// Subscribe implements Store.
func (m *Memory) Subscribe(topic string, receive func([]byte)) (stop func()) {
	s := &subscriber{receive}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscribers[topic] = append(slices.Clip(m.subscribers[topic]), s)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.subscribers[topic] = slices.DeleteFunc(slices.Clone(m.subscribers[topic]), func(o *subscriber) bool { return o == s })
		if len(m.subscribers[topic]) == 0 {
			delete(m.subscribers, topic)
		}
	}
}

// Close implements Store.
func (m *Memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sweeper != nil {
		m.sweeper.Stop()
		m.sweeper = nil
	}
	return nil
}
