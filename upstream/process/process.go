package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

const (
	// stopGrace is how long a process has to exit after its input is closed, and again after it is told to.
	stopGrace = time.Second
	// exitGrace is how long a process's exit and the end of its output wait for each other.
	exitGrace = 500 * time.Millisecond
	// These bound the lines that one upstream's processes put in the log.
	logLineBytes, logLinesPerSecond, logLineBurst = 4 << 10, 100, 1000
)

// Handler takes what comes from a process.
type Handler interface {
	// HandleLine reports whether it understood a line of stdout. One that is too long comes without its middle.
	HandleLine(line []byte, tooLong bool) bool
	// Fail is told, once, why the process takes no more input.
	Fail(reason *upstream.Error)
}

// Process is a running child, with all that it starts.
type Process struct {
	// Input takes lines for its stdin. It has no buffer, so a line that was not taken was surely not sent.
	Input chan []byte

	supervisor *Supervisor
	handler    Handler
	log        *zap.Logger
	cmd        *exec.Cmd
	group      processGroup
	// These are the proxy's ends of the pipes, and copiers the goroutines that use them.
	stdin, stdout, stderr *os.File
	copiers               sync.WaitGroup
	// broken is raised when stdin or stdout is of no more use.
	broken wait.Signal
	// These are closed at the end of stdout, when the process has exited, and when nothing of it is left.
	drained, exited, gone chan struct{}
	// ended is closed, by end, when it takes no more input, and reason says why.
	ended   chan struct{}
	endOnce sync.Once
	reason  *upstream.Error
}

func start(s *Supervisor, handler Handler, maxLine int) (*Process, error) {
	path, err := s.program.locate()
	if err != nil {
		return nil, upstream.Unavailable("could not be started: its command was not found, or may not be run", err)
	}
	p := &Process{
		Input: make(chan []byte), supervisor: s, handler: handler, cmd: exec.Command(path, s.program.args...), broken: wait.NewSignal(),
		drained: make(chan struct{}), exited: make(chan struct{}), gone: make(chan struct{}), ended: make(chan struct{}),
	}
	p.cmd.Dir, p.cmd.Env = s.program.dir, s.program.env
	if err := p.launch(); err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, upstream.Unavailable("could not be started", err)
	}
	s.running.Add(1)
	p.log = s.log.With(zap.Int("pid", p.cmd.Process.Pid))
	p.log.Info("started the upstream's process")
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	p.copiers.Go(p.writeStdin)
	p.copiers.Go(func() { p.readStdout(maxLine) })
	p.copiers.Go(p.readStderr)
	go p.supervise()
	return p, nil
}

// launch makes its own pipes, since those of os/exec are closed at the exit, with the last answer perhaps unread.
func (p *Process) launch() error {
	var in, out, diagnostics *os.File
	var errs [3]error
	in, p.stdin, errs[0] = os.Pipe()
	p.stdout, out, errs[1] = os.Pipe()
	p.stderr, diagnostics, errs[2] = os.Pipe()
	defer closeAll(in, out, diagnostics)
	err := errors.Join(errs[:]...)
	if err == nil && p.cmd.Dir != "" {
		_, err = os.Stat(p.cmd.Dir) // a failed start would blame the command
	}
	if err != nil {
		return err
	}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = in, out, diagnostics
	p.group, err = startGroup(p.cmd)
	return err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe has nothing to flush
	}
}

// writeStdin lets the messages that are waiting share one system call.
func (p *Process) writeStdin() {
	const batch = 32 << 10
	for {
		var data []byte
		select {
		case data = <-p.Input:
		case <-p.ended:
			return
		}
		for more := true; more && len(data) < batch; {
			select {
			case line := <-p.Input:
				data = append(data, line...)
			default:
				more = false
			}
		}
		if _, err := p.stdin.Write(data); err != nil {
			p.broken.Raise()
			return
		}
	}
}

func (p *Process) readStdout(maxLine int) {
	defer close(p.drained)
	defer p.broken.Raise()
	readLines(p.stdout, maxLine, func(line []byte, tooLong bool) {
		if !p.handler.HandleLine(line, tooLong) {
			// It may be a broken message, and what follows its start some caller's data.
			p.logLine("skipped a line of the upstream's stdout that is no message", line, 200)
		}
	})
}

func (p *Process) readStderr() {
	readLines(p.stderr, logLineBytes, func(line []byte, _ bool) { p.logLine("upstream stderr", line, logLineBytes) })
}

func readLines(r io.Reader, maxLine int, handle func(line []byte, tooLong bool)) {
	for lines := protocol.NewLineReader(r, maxLine); ; {
		line, err := lines.Next()
		if err != nil && !errors.Is(err, protocol.ErrTooLarge) {
			return
		}
		handle(line, err != nil)
	}
}

// logLine logs up to limit bytes of a line that is no message, unless too many have come.
func (p *Process) logLine(what string, line []byte, limit int) {
	if !p.supervisor.logRate.Allow() {
		p.supervisor.unlogged.Add(1)
		return
	}
	p.logUnlogged()
	p.log.Info(what, zap.String("line", protocol.Shorten(string(line), limit)))
}

func (p *Process) logUnlogged() {
	if n := p.supervisor.unlogged.Swap(0); n > 0 {
		p.log.Info("left lines of the upstream's output out of the log", zap.Int64("lines", n))
	}
}

// supervise waits for the process to fail or to be stopped, and then leaves nothing of it.
func (p *Process) supervise() {
	defer close(p.gone)
	select {
	case <-p.ended:
	case <-p.exited:
		// What it started may hold its output open.
		p.group.terminate()
		wait.ClosedWithin(p.drained, exitGrace)
		p.end(p.exitError())
	case <-p.broken:
		if wait.ClosedWithin(p.exited, exitGrace) {
			wait.ClosedWithin(p.drained, exitGrace)
			p.end(p.exitError())
		} else {
			p.end(upstream.Unavailable("closed its input or output", nil))
		}
	}
	closeAll(p.stdin)
	wait.ClosedWithin(p.exited, stopGrace)
	p.group.terminate()
	for deadline := time.Now().Add(stopGrace); p.group.alive() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	p.group.kill()
	_ = p.cmd.Process.Kill() // it may have left its group
	<-p.exited
	// A process that left the group may hold the pipes for ever.
	timer := time.AfterFunc(exitGrace, func() { closeAll(p.stdout, p.stderr) })
	p.copiers.Wait()
	timer.Stop()
	closeAll(p.stdout, p.stderr)
	p.logUnlogged()
	p.supervisor.running.Add(-1)
}

func (p *Process) exitError() *upstream.Error {
	return upstream.Unavailable(fmt.Sprintf("exited (%s)", p.cmd.ProcessState), nil)
}

// end stops the input and tells the handler. Only the first reason counts.
func (p *Process) end(reason *upstream.Error) {
	p.endOnce.Do(func() {
		p.reason = reason
		p.handler.Fail(reason)
		close(p.ended)
	})
}

// stop ends the process, which may be nil, and waits for that. It gives the reason if the process had failed before.
func (p *Process) stop() *upstream.Error {
	if p == nil {
		return nil
	}
	stopped := upstream.Closed()
	p.end(stopped)
	<-p.gone
	if p.reason == stopped {
		return nil
	}
	return p.reason
}
