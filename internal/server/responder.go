package server

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"mcpproxy/internal/protocol"
)

const (
	// flushDelay is how long a notification waits for others to share its write.
	flushDelay = time.Millisecond
	// defaultKeepAlive is for Options.KeepAlive.
	defaultKeepAlive = 15 * time.Second
	// writeTimeout is how long a client may take to read one chunk before it loses its request.
	writeTimeout = 30 * time.Second
	chunk        = 256 << 10
	// socketBuffer is what a socket takes without waiting for its reader.
	socketBuffer = 16 << 10
)

var errEnded = errors.New("the response has ended")

// responder writes one HTTP response: plain JSON, unless something is sent or time passes before the result.
type responder struct {
	// canStream and canJSON are what the Accept header allows.
	canStream, canJSON bool
	// detached means that the call goes on when its client has left.
	detached bool
	// keepAlive is how long a stream may be silent before it gets a comment.
	keepAlive time.Duration

	mu sync.Mutex // guards all below, and writes to w
	w  http.ResponseWriter
	// pending has events that are not written yet.
	pending []byte
	// started means that the response's header has gone out as an event stream.
	started bool
	// err is set once nothing more can be written.
	err error
	// timer flushes what is pending, or else keeps the stream alive. It is kept from one use to the next.
	timer *time.Timer
	due   time.Time
}

var responders = sync.Pool{New: func() any { return new(responder) }}

func newResponder(w http.ResponseWriter, r *http.Request, keepAlive time.Duration) *responder {
	out := responders.Get().(*responder)
	out.mu.Lock()
	defer out.mu.Unlock()
	out.w, out.keepAlive, out.started, out.detached, out.err, out.due = w, keepAlive, false, false, nil, time.Time{}
	accept := strings.ToLower(strings.Join(r.Header["Accept"], ","))
	anything := accept == "" || strings.Contains(accept, "*/*")
	out.canStream = anything || strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "text/*")
	out.canJSON = anything || !out.canStream || strings.Contains(accept, "application/")
	return out
}

func (out *responder) release() {
	out.mu.Lock()
	out.w, out.err, out.pending = nil, errEnded, out.pending[:0]
	if out.timer != nil {
		out.timer.Stop()
	}
	if cap(out.pending) > 4<<20 {
		out.pending = nil
	}
	out.mu.Unlock()
	responders.Put(out)
}

func (out *responder) flushAfter(after time.Duration) {
	out.due = time.Now().Add(after)
	if out.timer == nil {
		out.timer = time.AfterFunc(after, out.tick)
	} else {
		out.timer.Reset(after)
	}
}

func (out *responder) tick() {
	out.mu.Lock()
	defer out.mu.Unlock()
	// A tick that was already on its way when the timer was stopped or set again comes too early, and is ignored.
	if out.err == nil && !out.due.IsZero() && !time.Now().Before(out.due) {
		out.flush()
	}
}

// attach lets a request send messages before its response, if the client can read a stream.
// A request that stays silent then turns the response into a stream too, to keep it alive.
func (out *responder) attach(x *exchange) {
	if !out.canStream {
		return
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	x.req.Peer, out.detached = out, !x.revision.Modern()
	out.flushAfter(out.keepAlive)
}

// open starts a stream now.
func (out *responder) open() {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.flush()
}

func (out *responder) setHeader(name, value string) {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.w.Header().Set(name, value)
}

// setRetryAfter sets the header of that name, if an error says when to try again.
func (out *responder) setRetryAfter(problem *protocol.Error) {
	if seconds := problem.RetryAfter(); seconds != "" {
		out.setHeader("Retry-After", seconds)
	}
}

// Send implements routes.Peer.
func (out *responder) Send(m *protocol.Message) error {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.err == nil {
		first := len(out.pending) == 0
		if out.pending = protocol.AppendEvent(out.pending, m); len(out.pending) > socketBuffer {
			out.flush()
		} else if first {
			out.flushAfter(flushDelay)
		}
	}
	if out.detached && !m.IsRequest() {
		return nil
	}
	return out.err
}

// flush writes what is pending, or else a comment, and sets the timer for the next comment.
func (out *responder) flush() {
	if len(out.pending) == 0 {
		out.pending = append(out.pending, ":\n\n"...)
	}
	out.writeHeader(http.StatusOK, true, 0)
	out.started = true
	out.write(true)
	out.flushAfter(out.keepAlive)
}

// write sends what is pending.
func (out *responder) write(flush bool) {
	data := out.pending
	out.pending = data[:0]
	out.writeData(data, flush)
}

// writeData has a deadline for each chunk, so that it ends a reader who has stopped, not one who is slow.
func (out *responder) writeData(data []byte, flush bool) {
	if !flush && !out.started && len(data) <= socketBuffer {
		_, out.err = out.w.Write(data)
		return
	}
	control := http.NewResponseController(out.w)
	for part := range slices.Chunk(data, chunk) {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // a writer with no deadlines just waits longer
		if _, out.err = out.w.Write(part); out.err != nil {
			return
		}
	}
	if flush {
		out.err = control.Flush()
		_ = control.SetWriteDeadline(time.Time{})
	}
}

// finish writes the last message. Status counts only if no stream has started.
func (out *responder) finish(status int, m protocol.Frame) {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.err != nil {
		return
	}
	streams := out.started || len(out.pending) > 0 || !out.canJSON && status == http.StatusOK
	size := m.Size()
	if status == http.StatusOK && size > 2*chunk {
		out.finishLarge(m.Parts(), streams)
		return
	}
	out.pending = slices.Grow(out.pending, size)
	if streams {
		status, out.pending = http.StatusOK, protocol.AppendEvent(out.pending, m)
	} else {
		out.pending = m.Append(out.pending)
	}
	out.close(status, streams)
}

// finishLarge writes the last message a chunk at a time, so that a large result is not copied whole.
func (out *responder) finishLarge(parts [][]byte, streams bool) {
	end := ""
	if streams {
		out.pending, end = append(out.pending, protocol.EventStart...), protocol.EventEnd
	}
	size := len(out.pending) + len(end)
	for _, part := range parts {
		size += len(part)
	}
	out.writeHeader(http.StatusOK, streams, size)
	for _, part := range parts {
		for piece := range slices.Chunk(part, chunk) {
			out.addPiece(piece)
			if out.err != nil {
				return
			}
		}
	}
	out.pending = append(out.pending, end...)
	out.write(false)
	out.err = errEnded
}

// addPiece sends a piece of JSON on one line. A whole chunk that is on one already goes out with no copy.
func (out *responder) addPiece(piece []byte) {
	if len(piece) == chunk && bytes.IndexByte(piece, '\n') < 0 && bytes.IndexByte(piece, '\r') < 0 {
		out.write(false)
		if out.err == nil {
			out.writeData(piece, false)
		}
		return
	}
	out.pending = append(out.pending, piece...)
	protocol.OneLine(out.pending[len(out.pending)-len(piece):])
	if len(out.pending) >= chunk {
		out.write(false)
	}
}

// end closes a stream with no last message.
func (out *responder) end() {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.err == nil {
		out.close(http.StatusOK, true)
	}
}

func (out *responder) close(status int, streams bool) {
	out.writeHeader(status, streams, len(out.pending))
	out.write(false)
	out.err = errEnded
}

// writeHeader starts the response, unless a stream has started. Size is 0 if it is not known.
func (out *responder) writeHeader(status int, streams bool, size int) {
	if out.started {
		return
	}
	h := out.w.Header()
	if streams {
		h["Content-Type"], h["Cache-Control"], h["X-Accel-Buffering"] = []string{"text/event-stream"}, []string{"no-cache"}, []string{"no"}
	} else {
		h["Content-Type"] = []string{"application/json"}
	}
	// net/http counts a short body by itself.
	if size > 2048 {
		h["Content-Length"] = []string{strconv.Itoa(size)}
	}
	out.w.WriteHeader(status)
}

// refuse answers with an error that no route had a part in.
func (out *responder) refuse(status int, id protocol.Raw, problem *protocol.Error) {
	out.finish(status, &protocol.Message{ID: id, Error: problem})
}
