package protocol

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"
)

// ErrTooLarge means that a message or body is past its size limit.
var ErrTooLarge = errors.New("too large")

// ReadAll reads a whole body of at most limit bytes. Size is its announced length, or negative.
// With ErrTooLarge it returns the body's start.
func ReadAll(r io.Reader, size, limit int64) ([]byte, error) {
	// An announced length is believed only so far, so that announcing one costs no memory.
	const trusted = 1 << 20
	if size > limit {
		head, _ := io.ReadAll(io.LimitReader(r, min(limit, 64<<10))) // the start is only for finding an id
		return head, ErrTooLarge
	}
	if size < 0 {
		data, err := io.ReadAll(io.LimitReader(r, limit+1))
		if err == nil && int64(len(data)) > limit {
			err = ErrTooLarge
		}
		return data, err
	}
	data := make([]byte, min(size, trusted))
	_, err := io.ReadFull(r, data)
	if err == nil && size > trusted {
		data = slices.Grow(data, int(size)-trusted)[:size]
		_, err = io.ReadFull(r, data[trusted:])
	}
	return data, err
}

// tailBytes is how much of the end of an oversized message is kept, for the id that may be there.
const tailBytes = 512

// Tail is a writer that keeps only the end of what it is given.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	kept := append(*t, p[max(len(p)-tailBytes, 0):]...)
	*t = append(kept[:0], kept[max(len(kept)-tailBytes, 0):]...)
	return len(p), nil
}

// LineReader reads the lines of a stdio transport.
type LineReader struct {
	in *bufio.Reader
	// Limit is the longest line, in bytes.
	Limit int
}

// NewLineReader reads lines of at most limit bytes.
func NewLineReader(r io.Reader, limit int) *LineReader {
	return &LineReader{in: bufio.NewReaderSize(r, 64<<10), Limit: limit}
}

// Next gives the next line that is not blank, in bytes that the caller may keep. For a line that is too long it
// gives the start and the Tail joined, with ErrTooLarge, and the reader stays usable.
func (l *LineReader) Next() ([]byte, error) {
	for {
		line, err := readLine(l.in, l.Limit)
		if line = bytes.TrimSpace(line); len(line) > 0 && errors.Is(err, io.EOF) {
			return line, nil
		}
		if len(line) > 0 || err != nil {
			return line, err
		}
	}
}

// readLine gives a line without its end. What goes past limit is read and dropped, all but its Tail.
func readLine(in *bufio.Reader, limit int) (dst []byte, _ error) {
	var dropped Tail
	for {
		part, err := in.ReadSlice('\n')
		if room := limit + len("\r\n") - len(dst); len(part) > room {
			_, _ = dropped.Write(part[max(room, 0):])
			part = part[:max(room, 0)]
		}
		if len(part) > cap(dst)-len(dst) && len(dst) > 0 {
			dst = slices.Grow(dst, max(len(part), len(dst))) // doubling copies less than append's own growth
		}
		dst = append(dst, part...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		dst = dst[:len(bytes.TrimRight(dst, "\r\n"))]
		if dropped != nil || len(dst) > limit {
			return append(dst, dropped...), ErrTooLarge
		}
		return dst, err
	}
}

// Event is a server-sent event.
type Event struct {
	// Name is empty for an event with no "event" field.
	Name string
	Data []byte
}

// EventReader reads a text/event-stream.
type EventReader struct {
	body    *io.LimitedReader
	in      *bufio.Reader
	limit   int
	started bool
	// LastID is the id of the latest whole event that had one, and Retry the pause that the server wants before a reconnection.
	LastID string
	Retry  time.Duration
}

// NewEventReader reads events whose data has at most limit bytes.
func NewEventReader(r io.Reader, limit int) *EventReader {
	body := &io.LimitedReader{R: r}
	return &EventReader{body: body, in: bufio.NewReader(&newlines{r: body}), limit: limit}
}

// newlines turns the other line ends of an event stream, CR and CRLF, into LF.
type newlines struct {
	r       io.Reader
	afterCR bool
}

func (n *newlines) Read(p []byte) (int, error) {
	size, err := n.r.Read(p)
	if !n.afterCR && bytes.IndexByte(p[:size], '\r') < 0 {
		return size, err
	}
	out := p[:0]
	for _, c := range p[:size] {
		if c == '\r' {
			out = append(out, '\n')
		} else if c != '\n' || !n.afterCR {
			out = append(out, c)
		}
		n.afterCR = c == '\r'
	}
	return len(out), err
}

// Next gives the next event that has data, in bytes that the caller may keep. Any error ends the stream.
func (e *EventReader) Next() (Event, error) {
	var event Event
	for id := e.LastID; ; {
		// The allowance ends a line that never does.
		e.body.N = int64(e.limit) + 8<<10
		line, err := readLine(e.in, e.limit+len("data: "))
		if err != nil {
			return Event{}, err
		}
		if !e.started {
			line, e.started = bytes.TrimPrefix(line, []byte("\uFEFF")), true
		}
		if len(line) == 0 {
			if e.LastID = id; len(event.Data) > 0 {
				return event, nil
			}
			event = Event{}
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			event.Name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				e.Retry = time.Duration(ms) * time.Millisecond
			}
		case "data":
			if event.Data != nil {
				value = append(append(event.Data, '\n'), value...)
			}
			if event.Data = value; len(value) > e.limit {
				return Event{}, ErrTooLarge
			}
		}
	}
}

// EventStart and EventEnd go around a message in an event stream.
const EventStart, EventEnd = "event: message\ndata: ", "\n\n"

// AppendEvent writes a message as a server-sent event.
func AppendEvent(dst []byte, m Frame) []byte {
	return append(m.Append(append(dst, EventStart...)), EventEnd...)
}
