package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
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

// Process is a running child, with all that it starts.
type Process struct {
	// Input takes lines for its stdin. It has no buffer, so a line that was not taken was surely not sent.
	Input chan []byte

	supervisor *Supervisor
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
	// ctx ends when it takes no more input, with the reason as its cause. onEnd is told that reason.
	ctx    context.Context
	cancel context.CancelCauseFunc
	onEnd  func(*upstream.Error)
}

// Output takes the lines of a process's stdout.
type Output interface {
	protocol.Charger
	// Line reports whether it understood a line. One that is too long, or that Charge refused, comes with that error and
	// without its middle.
	Line(line []byte, err error) bool
	// End follows the last line.
	End()
}

// Start starts a process, after stopping the slot's earlier one, if any. OnEnd is told, perhaps again, why the process
// takes no more input.
func (slot *Slot) Start(maxLine int, output Output, onEnd func(*upstream.Error)) (*Process, error) {
	_ = slot.stop()
	s := slot.supervisor
	path, err := locate(s.decl.Command, string(s.decl.Cwd), s.env)
	if err != nil {
		return nil, upstream.Unavailable("could not be started: its command was not found, or may not be run", err)
	}
	p := &Process{
		Input: make(chan []byte), supervisor: s, onEnd: onEnd, cmd: exec.Command(path, s.decl.Args...), broken: wait.NewSignal(),
		drained: make(chan struct{}), exited: make(chan struct{}), gone: make(chan struct{}),
	}
	p.cmd.Dir, p.cmd.Env = string(s.decl.Cwd), s.env
	if err := p.launch(); err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, upstream.Unavailable("could not be started", err)
	}
	slot.process = p
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	s.running.Add(1)
	p.log = s.log.With(zap.Int("pid", p.cmd.Process.Pid))
	p.log.Info("started the upstream's process")
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	p.copiers.Go(p.writeStdin)
	p.copiers.Go(func() { p.readStdout(maxLine, output) })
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
		case <-p.ctx.Done():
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

func (p *Process) readStdout(maxLine int, output Output) {
	defer close(p.drained)
	defer p.broken.Raise()
	defer output.End()
	readLines(p.stdout, maxLine, output, func(line []byte, err error) {
		if !output.Line(line, err) {
			// It may be a broken message, and what follows its start some caller's data.
			p.logLine("skipped a line of the upstream's stdout that is no message", line, 200)
		}
	})
}

func (p *Process) readStderr() {
	readLines(p.stderr, logLineBytes, nil, func(line []byte, _ error) { p.logLine("upstream stderr", line, logLineBytes) })
}

func readLines(r io.Reader, maxLine int, memory protocol.Charger, handle func(line []byte, err error)) {
	lines := protocol.NewLineReader(r, maxLine)
	lines.Memory = memory
	for {
		line, err := lines.Next()
		if err != nil && !errors.Is(err, protocol.ErrTooLarge) && !budget.Refused(err) {
			return
		}
		handle(line, err)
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
	case <-p.ctx.Done():
	case <-p.exited:
		// What it started may hold its output open.
		p.group.terminate()
		p.endByExit()
	case <-p.broken:
		if wait.ClosedWithin(p.exited, exitGrace) {
			p.endByExit()
		} else {
			_ = p.end(upstream.Unavailable("closed its input or output", nil))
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

// endByExit ends a process that has exited, once its last output has been read.
func (p *Process) endByExit() {
	wait.ClosedWithin(p.drained, exitGrace)
	_ = p.end(upstream.Unavailable(fmt.Sprintf("exited (%s)", p.cmd.ProcessState), nil))
}

// end stops the input and tells onEnd. Only the first reason counts, and that is the one it gives.
func (p *Process) end(reason *upstream.Error) *upstream.Error {
	p.cancel(reason)
	reason, _ = errors.AsType[*upstream.Error](context.Cause(p.ctx))
	p.onEnd(reason)
	return reason
}

// stop ends the slot's process, if it has one, and waits for that. It gives the reason if the process had failed before.
func (slot *Slot) stop() *upstream.Error {
	p, stopped := slot.process, upstream.Closed()
	if p == nil {
		return nil
	}
	slot.process = nil
	reason := p.end(stopped)
	<-p.gone
	if reason == stopped {
		return nil
	}
	return reason
}
