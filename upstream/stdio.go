package upstream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

const (
	// stopGrace is how long a process has to exit after its input is closed, and again after it is told to.
	stopGrace = time.Second
	// lastWords is how long a process's exit and the end of its output wait for each other.
	lastWords = 500 * time.Millisecond
)

// child is a running server, and the stdio transport to it.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio
type child struct {
	*mux
	family *children
	log    *zap.Logger
	cmd    *exec.Cmd
	group  processGroup
	// These are the proxy's ends of the pipes.
	stdin, stdout, stderr *os.File
	// lines has no buffer, so a message that was not taken was surely not sent.
	lines chan []byte
	// exited is closed when the process itself has ended, and gone when nothing of it is left.
	exited, gone chan struct{}
	// broken is raised when its input or output is of no more use, and drained is closed at the end of its output.
	broken  signal
	drained chan struct{}
	pumps   sync.WaitGroup
}

func startChild(c *mcpClient) (*child, error) {
	t := c.children
	path, err := t.locate()
	if err != nil {
		return nil, unavailable("could not be started: its command was not found, or may not be run", err)
	}
	p := &child{
		family: t, cmd: exec.Command(path, t.args...), lines: make(chan []byte),
		exited: make(chan struct{}), gone: make(chan struct{}), broken: newSignal(), drained: make(chan struct{}),
	}
	p.mux = newMux(c, p.enqueue)
	p.cmd.Dir, p.cmd.Env = t.dir, t.env
	if err := p.launch(); err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, unavailable("could not be started", err)
	}
	t.running.Add(1)
	p.log = c.log.With(zap.Int("pid", p.cmd.Process.Pid))
	p.log.Info("started the upstream's process")
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	p.pumps.Go(p.write)
	p.pumps.Go(p.read)
	p.pumps.Go(p.readStderr)
	go p.supervise()
	return p, nil
}

// launch makes its own pipes, since those of os/exec are closed at the exit, with the last answer perhaps unread.
func (p *child) launch() error {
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

func (p *child) enqueue(ctx context.Context, x *exchange) error {
	select {
	case p.lines <- append(x.message.Bytes(), '\n'):
		return nil
	case <-p.ended:
		return p.refuse(x)
	case <-ctx.Done():
		return &Error{Code: protocol.CodeTimeout, Reason: "does not read its input", Cause: ctx.Err(), unsent: true}
	}
}

// write lets the messages that are waiting share one system call.
func (p *child) write() {
	const batch = 32 << 10
	for {
		var data []byte
		select {
		case data = <-p.lines:
		case <-p.ended:
			return
		}
		for more := true; more && len(data) < batch; {
			select {
			case line := <-p.lines:
				data = append(data, line...)
			default:
				more = false
			}
		}
		if _, err := p.stdin.Write(data); err != nil {
			p.broken.raise()
			return
		}
	}
}

func (p *child) read() {
	defer close(p.drained)
	defer p.broken.raise()
	lines := protocol.NewLineReader(p.stdout, int(p.client.maxResponse))
	for {
		line, err := lines.Next()
		var understood bool
		switch {
		case errors.Is(err, protocol.ErrTooLarge):
			understood = p.spoil(line, tooLarge(0, p.client.maxResponse))
		case err != nil:
			return
		default:
			understood = p.dispatch(line)
		}
		if !understood {
			// It may be a broken message, and what follows its start some caller's data.
			p.family.logLine(p.log, "skipped a line of the upstream's stdout that is no message", line[:min(len(line), 200)])
		}
	}
}

func (p *child) readStderr() {
	for lines := protocol.NewLineReader(p.stderr, logLineBytes); ; {
		line, err := lines.Next()
		if err != nil && !errors.Is(err, protocol.ErrTooLarge) {
			return
		}
		p.family.logLine(p.log, "upstream stderr", line)
	}
}

// supervise waits for the process to fail or to be closed, and then leaves nothing of it.
func (p *child) supervise() {
	defer close(p.gone)
	select {
	case <-p.ended:
	case <-p.exited:
		// What it started may hold its output open.
		p.group.terminate()
		closedWithin(p.drained, lastWords)
		p.fail(p.exit())
	case <-p.broken:
		if closedWithin(p.exited, lastWords) {
			closedWithin(p.drained, lastWords)
			p.fail(p.exit())
		} else {
			p.fail(unavailable("closed its input or output", nil))
		}
	}
	closeAll(p.stdin)
	closedWithin(p.exited, stopGrace)
	p.group.terminate()
	for deadline := time.Now().Add(stopGrace); p.group.alive() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	p.group.kill()
	_ = p.cmd.Process.Kill() // it may have left its group
	<-p.exited
	// A process that left the group may hold the pipes for ever.
	timer := time.AfterFunc(lastWords, func() { closeAll(p.stdout, p.stderr) })
	p.pumps.Wait()
	timer.Stop()
	closeAll(p.stdout, p.stderr)
	p.family.logUnlogged(p.log)
	p.family.running.Add(-1)
}

func (p *child) exit() *Error {
	return unavailable(fmt.Sprintf("exited (%s)", p.cmd.ProcessState), nil)
}

// stop ends the process and waits for that. It gives the reason if the process had failed before.
func (p *child) stop() *Error {
	asked := errClosed()
	p.fail(asked)
	<-p.gone
	if p.err == asked {
		return nil
	}
	return p.err
}

func (p *child) close(context.Context, *exchange) { _ = p.stop() }
