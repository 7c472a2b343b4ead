package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// channel has the database's number in it because Redis shares channels between databases.
func (r *Redis) channel(topic string) string {
	return fmt.Sprintf("mcpproxy:%d:%s:%d:%s", format, r.name, r.db, topic)
}

// Publish implements Store.
func (r *Redis) Publish(ctx context.Context, topic string, message []byte) error {
	_ = r.local.Publish(ctx, topic, message) // it can't fail
	return r.publishing.do(func(ctx context.Context) error { return r.publish(ctx, topic, message) })
}

func (r *Redis) publish(ctx context.Context, topic string, message []byte) error {
	command := "publish"
	if r.sharded {
		command = "spublish"
	}
	return r.send(ctx, command, r.channel(topic), r.origin+" "+string(message)).Err()
}

// Subscribe implements Store. It waits briefly for Redis to confirm, so that a replica that serves also hears.
func (r *Redis) Subscribe(topic string, receive func([]byte)) (stop func()) {
	stopLocal := r.local.Subscribe(topic, receive)
	ctx, cancel := context.WithCancel(r.open)
	tried := make(chan struct{})
	s := &subscription{store: r, channel: r.channel(topic), receive: receive, tried: sync.OnceFunc(func() { close(tried) })}
	r.tasks.Go(func() { s.keep(ctx) })
	select {
	case <-tried:
	case <-time.After(redisTimeout / 2):
	}
	return func() { stopLocal(); cancel() }
}

// subscription hears the other replicas on one channel. Its fields belong to the goroutine that runs keep.
type subscription struct {
	store   *Redis
	channel string
	receive func([]byte)
	// tried is called when an attempt has succeeded or failed.
	tried  func()
	broken bool
}

func (s *subscription) keep(ctx context.Context) {
	for again := true; again; again = pause(ctx) {
		if err := s.listen(ctx); ctx.Err() == nil {
			s.store.lost(err, !s.broken)
			s.broken = true
		}
		s.tried()
	}
	s.mend(false)
}

func (s *subscription) mend(answered bool) {
	if s.broken {
		s.broken = false
		s.store.regained(answered)
	}
}

// listen lasts as long as one connection. A silent one is pinged, and given up if it stays silent.
func (s *subscription) listen(ctx context.Context) error {
	conn := s.store.client.Subscribe(ctx)
	hangUp := func() { _ = conn.Close() } // a second close is the only failure
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	subscribe := conn.Subscribe
	if s.store.sharded {
		subscribe = conn.SSubscribe
	}
	err := subscribe(ctx, s.channel)
	for expecting := true; err == nil; {
		var got any
		got, err = conn.ReceiveTimeout(ctx, redisTimeout)
		if expecting = !expecting && errors.Is(err, os.ErrDeadlineExceeded); expecting {
			err = conn.Ping(ctx)
		}
		switch got := got.(type) {
		case *redis.Subscription:
			if got.Count == 0 {
				return errors.New("a channel has moved to another node")
			}
			s.mend(true)
			s.tried()
		case *redis.Message:
			if origin, message, _ := strings.Cut(got.Payload, " "); origin != s.store.origin && ctx.Err() == nil {
				s.receive([]byte(message))
			}
		}
	}
	return err
}
