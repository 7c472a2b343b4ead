package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"
)

// progressLine shows how far a task is. On a terminal it is one line that is rewritten, and elsewhere a line for each message.
type progressLine struct {
	out   io.Writer
	start time.Time
	// columns gives the terminal's width. It is nil if out is no terminal.
	columns func() int

	mu      sync.Mutex // guards the rest, and writes to out
	message string
	// hidden counts the callers of hide that have yet to show it again.
	hidden int
}

// eraseLine goes back to the start of a terminal's line, and empties it.
const eraseLine = "\r\x1b[K"

// startProgress shows the line until stop is called. The end of ctx means that the task is being cancelled.
func startProgress(ctx context.Context, out io.Writer) (_ *progressLine, stop func()) {
	p := &progressLine{out: out, start: time.Now(), message: "running", columns: columnsOf(out)}
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		ticks, interrupted := time.Tick(time.Second), ctx.Done()
		for {
			select {
			case <-done:
				return
			case <-interrupted:
				interrupted = nil
				p.set("cancelling; interrupt again to leave at once")
			case <-ticks:
				p.redraw(func() {})
			}
		}
	})
	p.redraw(func() {})
	return p, func() {
		close(done)
		drawing.Wait()
		p.hide()
	}
}

func columnsOf(out io.Writer) func() int {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() int {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return columns
		}
		return 80
	}
}

// set shows a message. An upstream may have written it, so it can't move the cursor.
func (p *progressLine) set(message string) {
	message = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, message)
	p.redraw(func() {
		changed := message != p.message
		p.message = message
		if changed && p.columns == nil {
			_, _ = fmt.Fprintln(p.out, p.text()) // there is nowhere to report a failure
		}
	})
}

// hide takes the line away, so that something else can be written, until show is called. P may be nil.
func (p *progressLine) hide() (show func()) {
	if p == nil {
		return func() {}
	}
	p.redraw(func() {
		if p.hidden == 0 && p.columns != nil {
			_, _ = io.WriteString(p.out, eraseLine)
		}
		p.hidden++
	})
	return func() { p.redraw(func() { p.hidden-- }) }
}

// redraw makes a change under the lock, and then rewrites a terminal's line.
func (p *progressLine) redraw(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.columns != nil && p.hidden == 0 {
		_, _ = io.WriteString(p.out, eraseLine+clip(p.text(), p.columns()-1))
	}
}

func (p *progressLine) text() string {
	return fmt.Sprintf("[%s] %s", time.Since(p.start).Truncate(time.Second), p.message)
}

// clip cuts text so that it can't wrap, since only the last row of a line can be erased. Any character from the first
// wide one on is taken to need two columns.
func clip(text string, columns int) string {
	const firstWide = 0x1100
	for i, r := range text {
		columns--
		if r >= firstWide {
			columns--
		}
		if columns < 0 {
			return text[:i]
		}
	}
	return text
}
