package store

import (
	"context"
	_ "embed"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"mcpproxy/internal/budget"
)

//go:embed redis_space.lua
var spaceScript string

var spaceScriptHash = redis.NewScript(spaceScript).Hash()

// redisSpace keeps all its entries in the few keys that spaceScript describes. No text of a caller's is in a key's name.
type redisSpace struct {
	store                                   *Redis
	values, names, expiries, owners, groups string
	bounds                                  atomic.Pointer[Bounds]
	circuit                                 *circuit

	// changes is the channel on which spaceScript tells of writes. The first watch subscribes to it, for good.
	changes   string
	subscribe sync.Once
	watchers  watchers
}

// sweep drops expired entries and corrects owners' counts for a short while. The next sweep goes on.
func (s *redisSpace) sweep(ctx context.Context) error {
	for start := time.Now(); ; {
		reply, err := s.eval(ctx, "sweep")
		if err != nil || reply[1] == "" || time.Since(start) > redisTimeout/10 {
			return err
		}
	}
}

func (s *redisSpace) eval(ctx context.Context, operation string, args ...any) ([]string, error) {
	bounds := s.bounds.Load()
	command := append(make([]any, 0, 27), "evalsha", spaceScriptHash, 4, s.values, s.names, s.expiries, s.owners)
	if bounds.GroupIdle > 0 {
		command[2], command = 5, append(command, s.groups)
	}
	command = append(command, operation, bounds.Keys, bounds.Bytes, bounds.Evict, s.changes, s.store.sharded, bounds.GroupKeys, bounds.GroupBytes, millis(bounds.GroupIdle))
	for _, limit := range [...]int64{int64(bounds.Keys), bounds.Bytes} {
		command = append(command, budget.Share(limit), budget.Ceiling(limit, budget.Share(limit)+1))
	}
	command = append(command, args...)
	reply, err := s.store.send(ctx, command...).StringSlice()
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		command[0], command[1] = "eval", spaceScript
		return s.store.send(ctx, command...).StringSlice()
	}
	return reply, err
}

// run gives what follows the status in the script's reply.
func (s *redisSpace) run(operation string, args ...any) (reply []string, err error) {
	err = s.circuit.do(func(ctx context.Context) (err error) {
		reply, err = s.eval(ctx, operation, args...)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case reply[0] == "full":
		return nil, ErrFull
	case reply[0] == "over-share":
		return nil, ErrOverShare
	case reply[0] == "group-full":
		return nil, ErrGroupFull
	case reply[0] == "too-many":
		return nil, ErrTooMany
	case reply[0] == "not-integer":
		return nil, ErrNotInteger
	}
	return reply[1:], nil
}

// fieldRange is fieldsWith as ZRANGEBYLEX takes it.
func fieldRange(group, prefix string) (from, to string) {
	first, past := fieldsWith(group, prefix)
	return "[" + string(first), "(" + string(past)
}

func valueOf(reply []string, err error) ([]byte, error) {
	if err != nil || reply[0] == "" {
		return nil, err
	}
	return []byte(reply[0]), nil
}

func (s *redisSpace) Get(_ context.Context, key Key) ([]byte, error) {
	return valueOf(s.run("get", field(key)))
}

func (s *redisSpace) Touch(_ context.Context, key Key, ttl time.Duration) ([]byte, error) {
	return valueOf(s.run("touch", field(key), millis(ttl)))
}

func (s *redisSpace) Set(_ context.Context, key Key, value []byte, ttl time.Duration) error {
	_, err := s.run("set", field(key), value, millis(ttl), key.Owner)
	return err
}

func (s *redisSpace) Swap(_ context.Context, key Key, old, value []byte, ttl time.Duration) (bool, error) {
	swapped, err := valueOf(s.run("swap", field(key), old, value, millis(ttl), key.Owner))
	return swapped != nil, err
}

func (s *redisSpace) Incr(_ context.Context, key Key, start int, ttl time.Duration) (int, time.Duration, error) {
	reply, err := s.run("incr", field(key), start, millis(ttl), key.Owner)
	if err != nil {
		return 0, 0, err
	}
	left, _ := strconv.ParseInt(reply[1], 10, 64) // the script wrote it with %d
	n, err := strconv.Atoi(reply[0])
	return n, time.Duration(left) * time.Millisecond, err
}

func (s *redisSpace) Delete(_ context.Context, key Key) error {
	_, err := s.run("delete", field(key))
	return err
}

func (s *redisSpace) List(_ context.Context, group, prefix string) ([]Entry, error) {
	from, to := fieldRange(group, prefix)
	reply, err := s.run("list", from, to, MaxListed, MaxListedBytes)
	var entries []Entry
	for nameAt := len(field(Key{Group: group})); len(reply) > 0; reply = reply[2:] {
		entries = append(entries, Entry{reply[0][nameAt:], []byte(reply[1])})
	}
	return entries, err
}

func (s *redisSpace) Clear(ctx context.Context, group string) error {
	return s.ClearPrefix(ctx, group, "")
}

func (s *redisSpace) ClearPrefix(_ context.Context, group, prefix string) error {
	from, to := fieldRange(group, prefix)
	_, err := s.run("clear", from, to, string(prefixChanged(group, prefix)))
	return err
}

func (s *redisSpace) ClearAll(context.Context) error {
	_, err := s.run("clear_all")
	return err
}

func (s *redisSpace) Watch(_ context.Context, key Key, changed func()) (stop func(), err error) {
	stop = s.watchers.add(key, changed)
	s.subscribe.Do(func() {
		r := s.store
		r.tasks.Go(func() {
			r.keepListening(r.ctx, s.changes, func(message string) { s.watchers.wake(change(message)) }, func(subscribed bool) {
				if subscribed { // any key may have been written while nothing listened
					s.watchers.wake(everyKeyChanged)
				}
			})
		})
	})
	return stop, nil
}

func (s *redisSpace) Len(context.Context) (int, error) {
	reply, err := s.run("len")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(reply[0])
}
