package store

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// format is in the name of every key and channel. It goes up with any change to what they hold that a replica
	// of the release before would misread.
	format = 1
	// redisTimeout bounds one operation, with its wait for a connection.
	redisTimeout = 2 * time.Second
	// poolSize is how many connections to one server may carry operations.
	poolSize = 32
	// retryEvery is how often a Redis that is out of reach is tried again.
	retryEvery = 250 * time.Millisecond
)

// RedisOptions says where a Redis or Valkey is, and whose keys to use in it.
type RedisOptions struct {
	// Name keeps these keys and channels apart from those of other servers.
	Name string
	// Addrs has the one server, or the sentinels if Master is set, or some nodes if Cluster is.
	Addrs   []string
	Master  string
	Cluster bool
	DB      int

	Username, Password                 string
	SentinelUsername, SentinelPassword string
	// TLS is nil for plain TCP.
	TLS *tls.Config
	// Logger hears when Redis goes and when it returns, so that callers need not report each failure.
	Logger *zap.Logger
}

// Redis is the store of a fleet. An operation ends with its reply or after redisTimeout, whatever becomes of its
// context, and is never sent twice: one whose reply was lost may have counted already.
type Redis struct {
	client redis.UniversalClient
	log    *zap.Logger
	// name is escaped, so that it holds no brace or colon.
	name string
	db   int
	// sharded is set on a cluster, where only sharded channels keep messages in order.
	sharded bool
	// origin marks this replica's messages.
	origin string
	// local has this replica's subscribers, which hear its messages without Redis.
	local      *Memory
	publishing *circuit

	// successes counts the operations that have succeeded.
	successes atomic.Int64

	// ctx ends when the store is closed.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu     sync.Mutex // guards all below
	spaces map[string]*redisSpace
	// broken counts the circuits and subscriptions that are out of reach.
	broken int
	// loggedClasses has each errorClass that was logged in the present outage.
	loggedClasses []string
}

// NewRedis makes a store that connects when it is used, and again whenever it must.
func NewRedis(opts RedisOptions) *Redis {
	logging.Disable() // go-redis would write a plain line to standard error for each failed dial
	r := &Redis{
		client: newClient(opts), name: url.QueryEscape(opts.Name), db: opts.DB, sharded: opts.Cluster, origin: rand.Text(),
		local: NewMemory(time.Now), spaces: map[string]*redisSpace{},
		log: opts.Logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
			return zapcore.NewSamplerWithOptions(core, time.Minute, 5, 0)
		})),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.publishing = r.newCircuit(func(ctx context.Context) error { return r.publish(ctx, "probe", nil) })
	return r
}

func newClient(opts RedisOptions) redis.UniversalClient {
	all := &redis.UniversalOptions{
		Addrs: opts.Addrs, MasterName: opts.Master, DB: opts.DB, TLSConfig: opts.TLS,
		Username: opts.Username, Password: opts.Password, SentinelUsername: opts.SentinelUsername, SentinelPassword: opts.SentinelPassword,
		DialTimeout: redisTimeout, ReadTimeout: redisTimeout, WriteTimeout: redisTimeout, ContextTimeoutEnabled: true,
		PoolSize: poolSize, ConnMaxIdleTime: time.Minute,
		MaxRetries: -1, DialerRetries: 1, Protocol: 2, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if !opts.Cluster {
		return redis.NewUniversalClient(all)
	}
	cluster := all.Cluster()
	// A node that hangs sends no redirect, so only a new map of the slots finds its successor.
	cluster.ClusterStateReloadInterval = 5 * time.Second
	return redis.NewClusterClient(cluster)
}

// unretriedCmd is a command that the cluster client, which ignores MaxRetries, does not repeat either.
type unretriedCmd struct{ *redis.Cmd }

func (unretriedCmd) NoRetry() bool { return true }

func (r *Redis) send(ctx context.Context, args ...any) *redis.Cmd {
	cmd := redis.NewCmd(ctx, args...)
	cmd.SetErr(r.client.Process(ctx, unretriedCmd{cmd}))
	return cmd
}

// Space implements Store.
func (r *Redis) Space(name string, bounds Bounds) Space {
	r.mu.Lock()
	defer r.mu.Unlock()
	space := r.spaces[name]
	if space == nil {
		// The braces put a space's keys in one slot of a cluster, as its script needs.
		space = newRedisSpace(r, fmt.Sprintf("mcpproxy:%d:{%s:%s}:", format, r.name, url.QueryEscape(name)), bounds)
		r.spaces[name] = space
	}
	space.bounds.Store(&bounds)
	return space
}

// Close implements Store.
func (r *Redis) Close() error {
	r.cancel()
	err := r.client.Close()
	r.tasks.Wait()
	_ = r.local.Close() // it can't fail
	return err
}
