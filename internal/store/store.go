// Package store holds everything that outlives a request, and carries messages between replicas.
package store

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// Limits on one List.
const (
	MaxListed      = 10_000
	MaxListedBytes = 16 << 20 // for its values together
)

var (
	// ErrTooMany means that a List would pass its bounds.
	ErrTooMany = errors.New("there is too much to list")
	// ErrNotInteger means that Incr met a value that is no 64-bit integer, or would overflow it.
	ErrNotInteger = errors.New("the value is not an integer that can be increased")
)

// ClientError gives what a client is told of a store's failure. The cause goes only to the log.
func ClientError(ctx context.Context, log *zap.Logger, err error) *protocol.Error {
	if ctx.Err() == nil {
		log.Debug("the store failed", zap.Error(err))
	}
	return protocol.StoreUnavailable()
}

// Store is all that replicas share. Any error but those of this package means that it is out of reach.
type Store interface {
	// Space gives the keys of one kind. A second call with the same name gives the same keys under the new bounds.
	Space(name string, bounds Bounds) Space
	// Publish hands a message to the topic's subscribers on every replica. Those on this one get it even if it fails.
	Publish(ctx context.Context, topic string, message []byte) error
	// Subscribe calls receive, which must not block, with each message of a topic until stop is called.
	Subscribe(topic string, receive func(message []byte)) (stop func())
	Close() error
}

// Bounds limits a space, and says how long it lasts. The owners of its keys share Keys, Bytes and Pool by budget.Ceiling.
type Bounds struct {
	Keys int
	// Bytes counts each key's group, name and value, and 128 more.
	Bytes int64
	// Pool bounds the space further while it is kept in this process's memory. The zero value does not.
	Pool Pool
	// GroupKeys and GroupBytes limit each group. Zero means no limit. Groups are counted only while one of the two is
	// set, so a space must have one from its first use or never; the numbers may change. It can't be Durable.
	GroupKeys  int
	GroupBytes int64
	// GroupIdle, unless zero, ends a whole group that has had no write or Touch for that long. It needs a limit on
	// groups. Like those limits, a space must have it from its first use or never.
	GroupIdle time.Duration
	// Evict drops other keys to make room in a full space, though not in a full group. Those of owners within their
	// shares go last. A write may still be refused while a space shrinks to lowered bounds. The space can't be Durable.
	Evict bool
	// Durable keeps the space in the file of a SQLite store, where it outlives the process. Other stores ignore it.
	Durable bool
}

func (b *Bounds) limitsGroups() bool { return b.GroupKeys > 0 || b.GroupBytes > 0 }

// Pool is process memory that the spaces which name it share. It is counted as the heap holds it.
type Pool struct {
	Name  string
	Bytes int64
	// SpaceBytes, unless zero, is how much of it this one space may take.
	SpaceBytes int64
}

// Key names a value. Keys of one group can be listed and cleared together.
type Key struct {
	Group, Name string
	// Owner is the caller whose share the key counts against once it is written. It plays no part in finding the key.
	// With none, a key keeps the owner that it has; a key that has none may use all of a space's room.
	Owner string
}

func (k Key) unowned() Key { return Key{Group: k.Group, Name: k.Name} }

// Entry is a value and its name within a group.
type Entry struct {
	Name  string
	Value []byte
}

// Space is a bounded set of keys. Each method is atomic. A ttl of zero means for ever. Values are never empty,
// and neither side changes one after handing it over.
type Space interface {
	// Get gives a value, or nil if there is none.
	Get(ctx context.Context, key Key) ([]byte, error)
	// Touch is Get, and starts the key's ttl again. It starts its group's idle time again even if the key is missing.
	Touch(ctx context.Context, key Key, ttl time.Duration) ([]byte, error)
	Set(ctx context.Context, key Key, value []byte, ttl time.Duration) error
	// Swap sets a value only if the present one equals old, where nil means that there is none.
	Swap(ctx context.Context, key Key, old, value []byte, ttl time.Duration) (bool, error)
	// Incr adds one to a decimal integer and gives it with its remaining ttl. A missing key starts from start
	// and gets ttl.
	Incr(ctx context.Context, key Key, start int, ttl time.Duration) (int, time.Duration, error)
	Delete(ctx context.Context, key Key) error
	// List gives the entries of a group whose names begin with prefix, sorted by name, or ErrTooMany.
	List(ctx context.Context, group, prefix string) ([]Entry, error)
	// Clear deletes a group.
	Clear(ctx context.Context, group string) error
	// ClearPrefix deletes the keys of a group whose names begin with prefix.
	ClearPrefix(ctx context.Context, group, prefix string) error
	// ClearAll deletes every group.
	ClearAll(ctx context.Context) error
	// Watch calls changed after each write to a key by any replica, and perhaps at other times, until stop is called.
	// A write that comes after Watch has returned is never missed; expiry is no write. Changed must not block or use the store.
	Watch(ctx context.Context, key Key, changed func()) (stop func(), err error)
	// Len counts the keys, some of which may have just expired.
	Len(ctx context.Context) (int, error)
}
