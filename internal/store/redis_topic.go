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
	ctx, cancel := context.WithCancel(r.ctx)
	attempted := make(chan struct{})
	s := &subscription{store: r, channel: r.channel(topic), receive: receive, attempted: sync.OnceFunc(func() { close(attempted) })}
	r.tasks.Go(func() { s.run(ctx) })
	select {
	case <-attempted:
	case <-time.After(redisTimeout / 2):
	}
	return func() { stopLocal(); cancel() }
}

// subscription hears the other replicas on one channel. Its fields belong to the goroutine that calls run.
type subscription struct {
	store   *Redis
	channel string
	receive func([]byte)
	// attempted is called when an attempt has succeeded or failed.
	attempted func()
	broken    bool
}

func (s *subscription) run(ctx context.Context) {
	for again := true; again; again = waitToRetry(ctx) {
		err := s.listen(ctx)
		if ctx.Err() == nil {
			s.store.noteOutage(err, !s.broken)
			s.broken = true
		}
		s.attempted()
	}
	s.clearOutage(false)
}

func (s *subscription) clearOutage(answered bool) {
	if s.broken {
		s.broken = false
		s.store.noteRecovery(answered)
	}
}

// listen lasts as long as one connection. A silent one is pinged, and given up if it stays silent.
func (s *subscription) listen(ctx context.Context) error {
	conn := s.store.client.Subscribe(ctx)
	closeConn := func() { _ = conn.Close() } // a second close is the only failure
	defer closeConn()
	defer context.AfterFunc(ctx, closeConn)()
	subscribe := conn.Subscribe
	if s.store.sharded {
		subscribe = conn.SSubscribe
	}
	err := subscribe(ctx, s.channel)
	for awaitingReply := true; err == nil; {
		var got any
		got, err = conn.ReceiveTimeout(ctx, redisTimeout)
		awaitingReply = !awaitingReply && errors.Is(err, os.ErrDeadlineExceeded)
		if awaitingReply {
			err = conn.Ping(ctx)
		}
		switch got := got.(type) {
		case *redis.Subscription:
			if got.Count == 0 {
				return errors.New("a channel has moved to another node")
			}
			s.clearOutage(true)
			s.attempted()
		case *redis.Message:
			if origin, message, _ := strings.Cut(got.Payload, " "); origin != s.store.origin && ctx.Err() == nil {
				s.receive([]byte(message))
			}
		}
	}
	return err
}
