package store

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"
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
	// recoveries counts the outages that have ended.
	recoveries atomic.Int64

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
		log: sampled(opts.Logger),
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
		prefix := fmt.Sprintf("mcpproxy:%d:{%s:%s}:", format, r.name, url.QueryEscape(name))
		space = &redisSpace{store: r, values: prefix + "values", names: prefix + "names", expiries: prefix + "expiries", owners: prefix + "owners", groups: prefix + "groups"}
		space.changes = fmt.Sprintf("%schanges:%d", prefix, r.db)
		space.bounds.Store(&bounds) // before its first sweep
		space.circuit = r.newCircuit(space.sweep)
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
	noteAttempt := sync.OnceFunc(func() { close(attempted) })
	fromOthers := func(payload string) {
		if origin, message, _ := strings.Cut(payload, " "); origin != r.origin {
			receive([]byte(message))
		}
	}
	r.tasks.Go(func() { r.keepListening(ctx, r.channel(topic), fromOthers, func(bool) { noteAttempt() }) })
	select {
	case <-attempted:
	case <-time.After(redisTimeout / 2):
	}
	return func() { stopLocal(); cancel() }
}

// keepListening hears a channel until ctx ends. It calls attempted when an attempt has succeeded or failed.
func (r *Redis) keepListening(ctx context.Context, channel string, receive func(string), attempted func(subscribed bool)) {
	broken := false
	confirmed := func() {
		if broken {
			broken = false
			r.noteRecovery(true)
		}
		attempted(true)
	}
	for again := true; again; again = waitToRetry(ctx) {
		if err := r.listen(ctx, channel, receive, confirmed); ctx.Err() == nil {
			r.noteOutage(err, !broken)
			broken = true
		}
		attempted(false)
	}
	if broken {
		r.noteRecovery(false)
	}
}

// listen lasts as long as one connection. A silent one is pinged, and given up if it stays silent.
func (r *Redis) listen(ctx context.Context, channel string, receive func(string), confirmed func()) error {
	conn := r.client.Subscribe(ctx)
	closeConn := func() { _ = conn.Close() } // a second close is the only failure
	defer closeConn()
	defer context.AfterFunc(ctx, closeConn)()
	subscribe := conn.Subscribe
	if r.sharded {
		subscribe = conn.SSubscribe
	}
	err := subscribe(ctx, channel)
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
			confirmed()
		case *redis.Message:
			if ctx.Err() == nil {
				receive(got.Payload)
			}
		}
	}
	return err
}
