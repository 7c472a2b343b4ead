package protocol

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"time"
)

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
	// Memory may be nil.
	Memory Charger
}

// NewEventReader reads events whose data has at most limit bytes.
func NewEventReader(r io.Reader, limit int) *EventReader {
	body := &io.LimitedReader{R: r}
	return &EventReader{body: body, in: bufio.NewReader(&lineEndNormalizer{r: body}), limit: limit}
}

// lineEndNormalizer turns the other line ends of an event stream, CR and CRLF, into LF.
type lineEndNormalizer struct {
	r       io.Reader
	afterCR bool
}

func (n *lineEndNormalizer) Read(p []byte) (int, error) {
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

// Next gives the next event that has data, in bytes that the caller may keep. Any error ends the stream, but for one of
// Memory, which comes with the start and the Tail of the data.
func (e *EventReader) Next() (Event, error) {
	var event Event
	for id := e.LastID; ; {
		// This bounds how much of an endless line is read.
		e.body.N = int64(e.limit) + 8<<10
		line, err := readLine(e.in, e.limit+len("data: "), e.Memory)
		if err != nil {
			return Event{Data: append(event.Data, bytes.TrimSpace(bytes.TrimPrefix(line, []byte("data:")))...)}, err
		}
		if !e.started {
			line, e.started = bytes.TrimPrefix(line, []byte("\uFEFF")), true
		}
		if len(line) == 0 {
			e.LastID = id
			if len(event.Data) > 0 {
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
				if event.Data, err = grow(event.Data, len(value)+1, e.Memory); err != nil {
					return event, err
				}
				value = append(append(event.Data, '\n'), value...)
			}
			event.Data = value
			if len(value) > e.limit {
				return Event{}, ErrTooLarge
			}
		}
	}
}

// What goes around a message in an event stream.
const (
	EventStart = "event: message\ndata: "
	EventEnd   = "\n\n"
)

// AppendEvent writes a message as a server-sent event.
func AppendEvent(dst []byte, m Frame) []byte {
	return append(m.Append(append(dst, EventStart...)), EventEnd...)
}
