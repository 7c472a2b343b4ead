package store

import (
	"context"
	_ "embed"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed redis_space.lua
var spaceScript string

var spaceScriptHash = redis.NewScript(spaceScript).Hash()

// redisSpace keeps all its entries in three keys, which spaceScript describes. No text of a caller's is in a key's name.
type redisSpace struct {
	store                   *Redis
	values, names, expiries string
	bounds                  atomic.Pointer[Bounds]
	circuit                 *circuit
}

// sweep drops expired entries for a short while. Writes drop them too, and the next sweep goes on.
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
	command := append([]any{"evalsha", spaceScriptHash, 3, s.values, s.names, s.expiries, operation, bounds.Keys, bounds.Bytes, bounds.Evict}, args...)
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
	case reply[0] == "too-many":
		return nil, ErrTooMany
	case reply[0] == "not-integer":
		return nil, ErrNotInteger
	}
	return reply[1:], nil
}

// field starts with the group's length, so that no group and name can pass for another pair.
func field(key Key) string { return strconv.Itoa(len(key.Group)) + ":" + key.Group + key.Name }

// fieldRange gives the range, as ZRANGEBYLEX takes it, of a group's fields whose names have a prefix.
func fieldRange(group, prefix string) (from, to string) {
	first := field(Key{group, prefix})
	past := []byte(first)
	for past[len(past)-1] == 0xff {
		past = past[:len(past)-1]
	}
	past[len(past)-1]++
	return "[" + first, "(" + string(past)
}

// millis rounds up, since zero means for ever.
func millis(ttl time.Duration) int64 {
	if ttl%time.Millisecond > 0 {
		return ttl.Milliseconds() + 1
	}
	return ttl.Milliseconds()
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
	_, err := s.run("set", field(key), value, millis(ttl))
	return err
}

func (s *redisSpace) Swap(_ context.Context, key Key, old, value []byte, ttl time.Duration) (bool, error) {
	swapped, err := valueOf(s.run("swap", field(key), old, value, millis(ttl)))
	return swapped != nil, err
}

func (s *redisSpace) Incr(_ context.Context, key Key, start int, ttl time.Duration) (int, time.Duration, error) {
	reply, err := s.run("incr", field(key), start, millis(ttl))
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

func (s *redisSpace) Clear(_ context.Context, group string) error {
	from, to := fieldRange(group, "")
	_, err := s.run("clear", from, to)
	return err
}

func (s *redisSpace) ClearAll(context.Context) error {
	_, err := s.run("clear_all")
	return err
}

func (s *redisSpace) Len(context.Context) (int, error) {
	reply, err := s.run("len")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(reply[0])
}
