package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
)

// pipes shares a server's stdin and stdout between the callers.
type pipes struct {
	// stdin is a file, so each write is whole.
	stdin   io.Writer
	answers [callers]chan []byte
	// err says why reading stopped, once ended is closed.
	err   error
	ended chan struct{}
}

func newPipes(stdin io.Writer, stdout io.Reader) *pipes {
	p := &pipes{stdin: stdin, ended: make(chan struct{})}
	for i := range p.answers {
		p.answers[i] = make(chan []byte, 1)
	}
	go func() {
		p.err = p.deliver(bufio.NewReaderSize(stdout, 64<<10))
		close(p.ended)
	}()
	return p
}

// deliver hands each response to the caller that its id names.
func (p *pipes) deliver(in *bufio.Reader) error {
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("reading the server's stdout: %w", err)
		}
		_, rest, _ := bytes.Cut(line, []byte(`"id":1`))
		number, err := strconv.ParseUint(string(rest[:min(2, len(rest))]), 10, 8)
		if err != nil || number >= callers || len(p.answers[number]) > 0 {
			return fmt.Errorf("a message that no caller awaits: %.500s", line)
		}
		p.answers[number] <- line
	}
}

// A stdioTransport is one caller's share of the pipes.
type stdioTransport struct {
	*pipes
	number int
}

func (t stdioTransport) exchange(request []byte, answer *bytes.Buffer) error {
	if _, err := t.stdin.Write(request); err != nil {
		return err
	}
	select {
	case line := <-t.answers[t.number]:
		answer.Write(line)
		return nil
	case <-t.ended:
		return t.err
	case <-time.After(hangTimeout):
		return errors.New("no answer")
	}
}
