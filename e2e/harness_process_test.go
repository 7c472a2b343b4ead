package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// configName is the file that mcpproxy reads when it is given no -c.
const configName = "mcpproxy.yaml"

// setup says how to run mcpproxy. The zero value is an empty folder.
type setup struct {
	// Config is written to configName, unless it is empty.
	Config string
	// Files maps relative paths to their content.
	Files map[string]string
	// Env holds NAME=value pairs that are added to the test's environment.
	Env []string
	// Args follow the command's own, so a flag here wins.
	Args []string
	// Dir is the working folder; a new one if empty.
	Dir folder
}

// folder is a directory that belongs to one test.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// write truncates and rewrites a file in place.
func (f folder) write(t testing.TB, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	must(t, os.WriteFile(f.path(name), []byte(text), 0o600))
}

// replace saves a file as most editors do, by renaming a finished copy over it.
func (f folder) replace(t testing.TB, name, text string) {
	t.Helper()
	f.write(t, name+".tmp", text)
	must(t, os.Rename(f.path(name+".tmp"), f.path(name)))
}

// command writes the files and prepares mcpproxy to run among them.
func (s setup) command(ctx context.Context, t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	must(t, watchSources())
	if s.Dir == "" {
		s.Dir = folder(t.TempDir())
	}
	if s.Config != "" {
		s.Dir.write(t, configName, s.Config)
	}
	for name, text := range s.Files {
		s.Dir.write(t, name, text)
	}
	cmd := exec.CommandContext(ctx, binary, append(args, s.Args...)...)
	cmd.Dir = string(s.Dir)
	// The race detector otherwise sleeps for a second at each exit. Each process has its own state, unless Env says otherwise.
	cmd.Env = append(append(os.Environ(), "GORACE=atexit_sleep_ms=0", "XDG_STATE_HOME="+t.TempDir()), s.Env...)
	return cmd
}

// runResult is what a finished command left.
type runResult struct {
	Stdout, Stderr string
	Exit           int
}

// runCLI runs mcpproxy to its end.
func runCLI(t *testing.T, s setup, args ...string) runResult {
	t.Helper()
	return runToEnd(t, s.command(testContext(t), t, args...))
}

func runToEnd(t *testing.T, cmd *exec.Cmd) runResult {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err := cmd.Run()
	if cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return runResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (r runResult) wantExit(t *testing.T, code int) runResult {
	t.Helper()
	if r.Exit != code {
		t.Fatalf("exit status %d, want %d\nstdout: %s\nstderr: %s", r.Exit, code, r.Stdout, r.Stderr)
	}
	return r
}

// process is a running program that logs JSON lines on standard error.
type process struct {
	cmd        *exec.Cmd
	log        processLog
	exited     chan struct{}
	terminated bool
	// killed excuses it from a clean exit.
	killed bool
}

// startProcess runs cmd until the test ends, and then requires that stop makes it exit with status 0.
// That also catches a panic or a data race at any time before.
func startProcess(t testing.TB, cmd *exec.Cmd, stop func(*process)) *process {
	t.Helper()
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr, cmd.WaitDelay = &p.log, time.Second
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the status is read from ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		stop(p)
		if code := p.wait(); code != 0 && !p.killed && runtime.GOOS != "windows" {
			t.Errorf("%s: %s, want a clean exit", cmd, cmd.ProcessState)
		}
		if t.Failed() {
			text := p.log.String()
			t.Logf("the log of %s ends:\n%s", cmd, text[max(0, len(text)-4000):])
		}
	})
	return p
}

// terminate asks for a graceful shutdown, where the system has a way to. It asks only once, since a second
// signal ends mcpproxy at once.
func (p *process) terminate() {
	if p.terminated {
		return
	}
	p.terminated = true
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		_ = p.cmd.Process.Kill()
	}
}

// wait gives the exit status, or -1 if the process had to be killed.
func (p *process) wait() int {
	defer time.AfterFunc(hangTimeout, func() { _ = p.cmd.Process.Kill() }).Stop()
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// waitLog gives the nth log line with this msg, counting from 1.
func (p *process) waitLog(t testing.TB, msg string, n int) string {
	t.Helper()
	waitUntil(t, "the log line "+msg, func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return len(p.log.lines(msg)) >= n
		}
	})
	lines := p.log.lines(msg)
	if len(lines) < n {
		t.Fatalf("the process ended before it logged %q", msg)
	}
	return lines[n-1]
}

// expectLog runs change and gives the first line with this msg that is logged from then on.
func (p *process) expectLog(t *testing.T, msg string, change func()) string {
	t.Helper()
	before := len(p.log.lines(msg))
	change()
	return p.waitLog(t, msg, before+1)
}

// servedURL waits until the process is ready.
func (p *process) servedURL(t testing.TB) string {
	t.Helper()
	var line struct{ URL string }
	must(t, json.Unmarshal([]byte(p.waitLog(t, "serving", 1)), &line))
	return line.URL
}

// processLog collects a log and indexes its JSON lines by msg.
type processLog struct {
	mu      sync.Mutex // guards the rest
	text    []byte
	indexed int
	byMsg   map[string][]string
}

func (j *processLog) Write(data []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.byMsg == nil {
		j.byMsg = map[string][]string{}
	}
	j.text = append(j.text, data...)
	end := bytes.LastIndexByte(j.text, '\n') + 1
	for line := range bytes.Lines(j.text[j.indexed:end]) {
		var entry struct{ Msg string }
		if json.Unmarshal(line, &entry) == nil {
			j.byMsg[entry.Msg] = append(j.byMsg[entry.Msg], string(line))
		}
	}
	j.indexed = end
	return len(data), nil
}

func (j *processLog) lines(msg string) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.byMsg[msg]
}

func (j *processLog) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return string(j.text)
}

// proxy is a running "mcpproxy serve". Over stdio it has no URL and no HTTP.
type proxy struct {
	*process
	folder
	URL string
	// HTTP carries the requests of clients made from now on.
	HTTP *http.Transport
}

// startProxy serves on a free loopback port until the test ends.
func startProxy(t testing.TB, s setup) *proxy {
	t.Helper()
	return runProxy(t, s.command(context.Background(), t, "serve", "--listen", "127.0.0.1:0"))
}

// runProxy is startProxy for a command that says by itself where to listen.
func runProxy(t testing.TB, cmd *exec.Cmd) *proxy {
	t.Helper()
	p := &proxy{
		process: startProcess(t, cmd, (*process).terminate),
		folder:  folder(cmd.Dir),
		HTTP:    &http.Transport{MaxIdleConnsPerHost: 64},
	}
	t.Cleanup(p.HTTP.CloseIdleConnections)
	p.URL = p.servedURL(t)
	return p
}
