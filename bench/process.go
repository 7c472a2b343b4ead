package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"
)

// A process is a running server, with the callers that are connected to it.
type process struct {
	cmd *exec.Cmd
	// log is the server's stderr: a real file, so that logging costs what it would in use.
	log     *os.File
	exited  chan struct{}
	conns   []net.Conn
	callers []*caller
}

// start runs a server for one workload, and connects to it. What it starts beside the server lasts until ctx ends.
func (r testbed) start(ctx context.Context, s server, w workload) (_ *process, err error) {
	var addr string
	if !w.stdio {
		if addr, err = freeAddress(); err != nil {
			return nil, err
		}
	}
	args, err := s.program.args(r, w, addr)
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.CommandContext(ctx, s.binary, args...), exited: make(chan struct{})}
	p.cmd.Env = r.env(s)
	if w.redis {
		url, err := r.startRedis(ctx)
		if err != nil {
			return nil, err
		}
		p.cmd.Env = append(p.cmd.Env, "MCPPROXY_STORE__REDIS="+url)
	}
	credential := func(int) (string, error) { return s.key, nil }
	if w.groups > 0 {
		credential = func(user int) (string, error) { return r.issuer.token(user, w.groups) }
	}
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(os.Interrupt) } // lets a profiling build write its profile
	p.cmd.WaitDelay = 5 * time.Second
	var shared *pipes
	if w.stdio {
		stdin, inErr := p.cmd.StdinPipe()
		stdout, outErr := p.cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr); err != nil {
			return nil, err
		}
		shared = newPipes(stdin, stdout)
	}
	if p.log, err = os.CreateTemp(r.dir, "log"); err != nil {
		return nil, err
	}
	p.cmd.Stderr = p.log
	if err := r.cores.startServer(p.cmd); err != nil {
		return nil, errors.Join(err, p.log.Close())
	}
	go func() {
		_ = p.cmd.Wait() // an early exit shows as a failed call
		close(p.exited)
	}()
	if w.stdio {
		for i := range callers {
			p.callers = append(p.callers, newCaller(w, stdioTransport{shared, i}, i))
		}
	} else if err := p.connect(addr, credential, w); err != nil {
		defer p.stop()
		return nil, p.withLog(err)
	}
	return p, nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (p *process) connect(addr string, credential func(user int) (string, error), w workload) error {
	if err := p.awaitHealth(addr); err != nil {
		return err
	}
	for i := range callers {
		key, err := credential(i)
		if err != nil {
			return err
		}
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		p.conns = append(p.conns, conn)
		via, err := newHTTPTransport(conn, key, w)
		if err != nil {
			return err
		}
		p.callers = append(p.callers, newCaller(w, via, i))
	}
	return nil
}

func (p *process) awaitHealth(addr string) error {
	client := http.Client{Timeout: hangTimeout}
	defer client.CloseIdleConnections()
	for timeout := time.After(hangTimeout); ; {
		res, err := client.Get("http://" + addr + "/healthz")
		if err == nil {
			return res.Body.Close()
		}
		select {
		case <-p.exited:
			return fmt.Errorf("ended at start: %s", p.cmd.ProcessState)
		case <-timeout:
			return fmt.Errorf("did not start: %w", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// withLog adds the start of what the server logged in this round to an error.
func (p *process) withLog(err error) error {
	head, _ := io.ReadAll(io.NewSectionReader(p.log, 0, 2000)) // the error stands without it
	if len(head) == 0 {
		return err
	}
	return fmt.Errorf("%w\nits log begins:\n%s", err, head)
}

// clearLog keeps a long run from filling the disk.
func (p *process) clearLog() error {
	_, err := p.log.Seek(0, io.SeekStart) // the server shares this offset
	return errors.Join(err, p.log.Truncate(0))
}

// stop ends the server. Errors here can only mean that it has already gone.
func (p *process) stop() {
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	_ = p.cmd.Cancel()
	select {
	case <-p.exited:
	case <-time.After(p.cmd.WaitDelay):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	_ = p.log.Close()
}
