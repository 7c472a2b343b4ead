package upstream

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"mcpproxy/config"
)

const (
	// maxChildren bounds the processes of one upstream.
	maxChildren = 64
	// longestRestartWait is how much of a backoff a call sits out. With more to go it fails at once.
	longestRestartWait = time.Second
	// These bound the lines that one upstream's processes put in the log.
	logLineBytes, logLinesPerSecond, logLineBurst = 4 << 10, 100, 1000
)

// program says how a server is started.
type program struct {
	command, dir string
	args, env    []string
}

func newProgram(decl *config.Upstream) program {
	p := program{command: decl.Command, dir: string(decl.Cwd), args: decl.Args}
	if p.command == "" {
		return p
	}
	// The rest of the proxy's environment holds the secrets of other upstreams.
	inherited := "PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LC_ALL LC_CTYPE"
	if runtime.GOOS == "windows" {
		inherited = "PATH PATHEXT COMSPEC SYSTEMDRIVE SYSTEMROOT WINDIR TEMP TMP USERNAME USERPROFILE HOMEDRIVE HOMEPATH " +
			"APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROCESSOR_ARCHITECTURE"
	}
	p.env = []string{} // nil would stand for all of it
	for name := range strings.FieldsSeq(inherited) {
		if value, ok := os.LookupEnv(name); ok {
			p.env = append(p.env, name+"="+value)
		}
	}
	for _, e := range decl.Env {
		p.env = append(p.env, e.Key+"="+e.Value)
	}
	return p
}

// key is equal for two programs exactly when they are the same.
func (p program) key() string { return fmt.Sprintf("%q %q %q %q", p.command, p.dir, p.args, p.env) }

// locate finds the command as a shell would that had the child's own folder and PATH.
func (p program) locate() (string, error) {
	if filepath.IsAbs(p.command) {
		return exec.LookPath(p.command)
	}
	if filepath.Base(p.command) != p.command {
		path, err := filepath.Abs(filepath.Join(p.dir, p.command))
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	var folders string
	for _, variable := range p.env {
		if name, value, _ := strings.Cut(variable, "="); name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			folders = value
		}
	}
	for _, folder := range slices.DeleteFunc(filepath.SplitList(folders), func(f string) bool { return !filepath.IsAbs(f) }) {
		if path, err := exec.LookPath(filepath.Join(folder, p.command)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not in PATH; arguments go under args, and a file in cwd is written ./NAME", p.command)
}

// children starts the processes of one upstream, and remembers how they ended.
type children struct {
	program
	// breaker is only the record of health: it never opens.
	breaker
	running, restarts atomic.Int64
	// logRate admits lines to the log, and unlogged counts those since the last that it did.
	logRate  *rate.Limiter
	unlogged atomic.Int64

	// seatsMu guards the map and its seats.
	seatsMu sync.Mutex
	seats   map[sessionKey]*seat
}

// seat is a place that one process after another fills. One caller's crashes hold back no other's process.
type seat struct {
	// held has a value from before a process starts until it is gone, since two might fight over files or ports.
	held  chan struct{}
	users int
	// death is how the last process ended, unless the proxy ended it. The next one starts at due.
	death *Error
	due   time.Time
	pause backoff
}

func newChildren(p program) *children {
	t := &children{program: p, logRate: rate.NewLimiter(logLinesPerSecond, logLineBurst), seats: map[sessionKey]*seat{}}
	t.health = Health{State: Unused, Since: time.Now()}
	return t
}

// Health gives the present state.
func (t *children) Health() Health {
	health := t.breaker.Health()
	health.Processes, health.Restarts = int(t.running.Load()), int(t.restarts.Load())
	return health
}

// close has nothing to do: each process ends with its session.
func (t *children) close() {}

// occupy waits until a process may start for a key. The caller must vacate the seat.
func (t *children) occupy(ctx context.Context, key sessionKey) (*seat, error) {
	t.seatsMu.Lock()
	if len(t.seats) > maxSessions {
		maps.DeleteFunc(t.seats, func(_ sessionKey, s *seat) bool { return s.users == 0 && time.Now().After(s.due) })
	}
	s := t.seats[key]
	if s == nil {
		s = &seat{held: make(chan struct{}, 1)}
		t.seats[key] = s
	}
	s.users++
	t.seatsMu.Unlock()

	s.held <- struct{}{} // its holder's session has ended, so this takes no longer than stopping a process
	t.seatsMu.Lock()
	death, wait := s.death, time.Until(s.due)
	t.seatsMu.Unlock()
	switch {
	case wait > longestRestartWait:
		t.vacate(s, nil, 0)
		return nil, unavailable(fmt.Sprintf("%s; it can be started again in %s", death.Reason, wait.Round(time.Second)), death.Cause)
	case !sleep(ctx, wait):
		t.vacate(s, nil, 0)
		return nil, ctx.Err()
	case death != nil:
		t.restarts.Add(1)
		t.seatsMu.Lock()
		s.death = nil
		t.seatsMu.Unlock()
	}
	return s, nil
}

// vacate frees a seat. Death is nil unless its process failed, after running for as long as lasted.
func (t *children) vacate(s *seat, death *Error, lasted time.Duration) {
	t.seatsMu.Lock()
	defer t.seatsMu.Unlock()
	s.users--
	if death != nil {
		s.death, s.due = death, time.Now().Add(s.pause.after(lasted))
	}
	<-s.held
}

// logLine logs what a process wrote that is no message.
func (t *children) logLine(log *zap.Logger, what string, line []byte) {
	if !t.logRate.Allow() {
		t.unlogged.Add(1)
		return
	}
	t.logUnlogged(log)
	log.Info(what, zap.ByteString("line", line[:min(len(line), logLineBytes)]))
}

func (t *children) logUnlogged(log *zap.Logger) {
	if n := t.unlogged.Swap(0); n > 0 {
		log.Info("left lines of the upstream's output out of the log", zap.Int64("lines", n))
	}
}
