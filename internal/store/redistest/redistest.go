// Package redistest runs real Redis servers on loopback for tests. REDIS_SERVER names another program than
// redis-server, such as valkey-server.
package redistest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Server is a process that runs until its test ends. It keeps nothing on disk.
type Server struct {
	// Addr is its HOST:PORT, and Client is connected to database 0 there.
	Addr    string
	Client  *redis.Client
	Process *os.Process

	t      testing.TB
	dir    string
	args   []string
	exited chan struct{}
}

// FreePort gives a loopback port that nothing listened on a moment ago. It is below the range from which the system
// hands ports out, so that it stays free until its server starts, and while that is stopped.
func FreePort(t testing.TB) (port string) {
	t.Helper()
	Await(t, "a free port", func() bool {
		port = fmt.Sprint(12000 + rand.IntN(20000))
		l, err := net.Listen("tcp", "127.0.0.1:"+port)
		return err == nil && l.Close() == nil
	})
	return port
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await polls until done, and fails the test after a minute.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Start runs a server with these lines in its config file.
func Start(t testing.TB, lines ...string) *Server {
	t.Helper()
	return start(t, lines)
}

func start(t testing.TB, lines []string, args ...string) *Server {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"))
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("this test needs redis-server")
	}
	must(t, err)
	port := FreePort(t)
	s := &Server{Addr: "127.0.0.1:" + port, t: t, dir: t.TempDir(), args: append([]string{program, "redis.conf"}, args...)}
	lines = append([]string{"bind 127.0.0.1", "port " + port, "logfile log"}, lines...)
	if len(args) == 0 {
		lines = append(lines, `save ""`, "repl-diskless-sync-delay 0")
	}
	must(t, os.WriteFile(filepath.Join(s.dir, "redis.conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr})
	t.Cleanup(func() {
		_ = s.Client.Close() // the server may be gone already
		s.Stop()
	})
	s.Restart()
	return s
}

// Restart brings a stopped server back, empty and on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	cmd, exited := exec.Command(s.args[0], s.args[1:]...), make(chan struct{})
	cmd.Dir = s.dir
	must(s.t, cmd.Start())
	s.Process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(exited)
	}()
	// The log is asked, and not the port, which another process may have taken.
	Await(s.t, "Redis to start", func() bool {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		select {
		case <-exited:
			s.t.Fatalf("Redis ended:\n%s", log)
		default:
		}
		return strings.Contains(string(log), "Ready to accept") || strings.Contains(string(log), "+monitor")
	})
}

// Stop kills the server.
func (s *Server) Stop() {
	if s.Process != nil {
		_ = s.Process.Kill() // it may have been stopped before
		<-s.exited
		_ = os.Remove(filepath.Join(s.dir, "log")) // likewise
	}
}

// StartSentinel runs a sentinel that watches a server under the name "main", and fails over by itself.
func StartSentinel(t testing.TB, master *Server, lines ...string) *Server {
	t.Helper()
	monitor := "sentinel monitor main " + strings.Replace(master.Addr, ":", " ", 1) + " 1"
	return start(t, append([]string{monitor}, lines...), "--sentinel")
}

// StartCluster runs two masters with half the slots each.
func StartCluster(t testing.TB) (nodes [2]*Server) {
	t.Helper()
	ctx := context.Background()
	for i := range nodes {
		nodes[i] = StartNode(t, nodes[0])
		must(t, nodes[i].Client.ClusterAddSlotsRange(ctx, i*8192, i*8192+8191).Err())
	}
	for _, node := range nodes {
		Await(t, "the cluster to form", func() bool { return strings.Contains(node.Client.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	return nodes
}

// StartNode runs a cluster node with no slots, and introduces it to peer unless that is nil.
func StartNode(t testing.TB, peer *Server) *Server {
	t.Helper()
	bus := FreePort(t)
	node := Start(t, "cluster-enabled yes", "cluster-port "+bus)
	if peer != nil {
		host, port, _ := strings.Cut(node.Addr, ":")
		must(t, peer.Client.Do(context.Background(), "cluster", "meet", host, port, bus).Err())
	}
	return node
}
