package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server"
	"mcpproxy/routes"
	"mcpproxy/routes/sandbox"
)

const (
	maxTries = 16
	// writeTimeout is how long a client that has stopped reading may hold up its try.
	writeTimeout = 30 * time.Second
)

// tryRequest is the request for a try. Nothing of the HTTP request that carries it reaches the route, least of all its token.
type tryRequest struct {
	// Kind is guessed from Name if it is empty.
	Kind       protocol.Kind     `json:"kind"`
	Name       string            `json:"name"`
	Params     protocol.Raw      `json:"params"`
	Credential string            `json:"credential"`
	Sandbox    string            `json:"sandbox"`
	Headers    map[string]string `json:"headers"`
}

// readBody gives a request's body if it is within the limits of a client's message. Otherwise it has refused it.
func (h *handler) readBody(w http.ResponseWriter, r *http.Request) (data []byte, ok bool) {
	limits := &h.Tables.Peek().Config.Server.Limits
	data, err := budget.From(r.Context()).ReadAll(r.Context(), r.Body, r.ContentLength, int64(limits.MessageBytes))
	switch {
	case h.refusedForMemory(w, err):
		return nil, false
	case errors.Is(err, protocol.ErrTooLarge):
		h.writeError(w, http.StatusRequestEntityTooLarge, "The body may have %d bytes at most (server.limits.message_bytes)", int64(limits.MessageBytes))
		return nil, false
	case err != nil:
		h.writeError(w, http.StatusBadRequest, "The body was cut short, or took too long to arrive")
		return nil, false
	}
	if !h.charge(w, r, len(data)) { // for the copy that is checked, and then for the one that is used
		return nil, false
	}
	object, err := protocol.ParseObject(data)
	if err != nil {
		h.writeError(w, http.StatusBadRequest, "The body must be a JSON object%s", syntaxProblem(err))
		return nil, false
	}
	if problem := protocol.ParseMessage(new(protocol.Message), (&protocol.Message{Method: "try", Params: object}).Bytes(), limits.Depth); problem != nil {
		h.writeError(w, http.StatusBadRequest, "%s", problem.Message)
		return nil, false
	}
	return data, true
}

// syntaxProblem says where JSON breaks off or goes wrong, as the end of a sentence. For any other error it gives "".
func syntaxProblem(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return ", but it ends too soon"
	}
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf(": after %d bytes, %v", bad.ByteOffset, bad.Err)
	}
	return ""
}

func parseTryRequest(data []byte) (a tryRequest, params protocol.Object, err error) {
	err = json.Unmarshal(data, &a, json.RejectUnknownMembers(true))
	invalid, _ := errors.AsType[*json.SemanticError](err)
	switch {
	case invalid != nil && errors.Is(err, json.ErrUnknownName):
		err = fmt.Errorf("unknown key %.100q; there are name, kind, params, credential, sandbox and headers", invalid.JSONPointer.LastToken())
	case invalid != nil && invalid.JSONPointer == "/headers":
		err = errors.New("headers must be an object")
	case invalid != nil:
		err = fmt.Errorf("%.100s must be a string", invalid.JSONPointer[1:])
	case err != nil:
	case a.Name == "":
		err = errors.New("name is missing")
	case a.Kind != "" && a.Kind != protocol.Trigger && !slices.Contains(protocol.Kinds(), a.Kind):
		err = errors.New("kind must be method, tool, prompt, resource, notification or trigger")
	case a.Params != nil && a.Params.Kind() != '{':
		err = errors.New("params must be an object")
	default:
		params, err = protocol.ParseObject(a.Params)
	}
	return a, params, err
}

// try makes one call as a client would, and streams what comes of it as lines of JSON.
func (h *handler) try(w http.ResponseWriter, r *http.Request) {
	data, ok := h.readBody(w, r)
	if !ok {
		return
	}
	a, params, err := parseTryRequest(data)
	if err != nil {
		h.writeError(w, http.StatusBadRequest, "Invalid try: %v", err)
		return
	}
	defer h.runningTries.Add(-1)
	if h.runningTries.Add(1) > maxTries {
		h.writeError(w, http.StatusTooManyRequests, "%d tries are running already", maxTries)
		return
	}
	header := http.Header{}
	for name, value := range a.Headers {
		header.Set(name, value)
	}
	if a.Credential != "" {
		header.Set("Authorization", "Bearer "+a.Credential)
	}
	if a.Sandbox != "" {
		header.Add(sandbox.Header, a.Sandbox)
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	out := &tryStream{w: w, masker: h.Masker.With(a.Credential), questions: &h.questions}
	caller, table, err := h.Identify(r.Context(), header)
	if err != nil {
		out.end(routes.Result{}, server.Unidentified(err))
		return
	}
	defer table.Release()
	kind := cmp.Or(a.Kind, table.GuessKind(a.Name))
	req := table.Request(kind, a.Name, params)
	req.Header, req.Caller, req.Peer, out.askWait = header, caller, out, table.Config.Server.Limits.AskWait
	var problem *protocol.Error
	if req.SandboxName, problem = server.NamedSandbox(table.Table, header, ""); problem != nil {
		out.end(routes.Result{}, problem)
		return
	}
	switch kind {
	case protocol.Notification:
		out.end(routes.Result{}, table.Notify(r.Context(), req))
	case protocol.Trigger:
		header.Del("Authorization")
		out.end(table.RunTrigger(r.Context(), a.Name, req))
	default:
		out.end(table.Converse(r.Context(), req, out.ask))
	}
}

// tryStream is the client's side of a try.
type tryStream struct {
	masker    *mask.Masker
	questions *sync.Map
	askWait   time.Duration

	mu sync.Mutex // guards w, which is nil once the try has ended
	w  http.ResponseWriter
}

func (s *tryStream) write(event string, value protocol.Object) error {
	line := encode(map[string]protocol.Raw{event: s.masker.JSON(value.Raw())})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.w == nil {
		return io.ErrClosedPipe
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // a connection that has failed shows in the write
	_, err := s.w.Write(line)
	return errors.Join(err, control.Flush(), control.SetWriteDeadline(time.Time{}))
}

// Send implements routes.Peer.
func (s *tryStream) Send(m *protocol.Message) error {
	return s.write("notification", protocol.Object{}.WithText("method", m.Method).With("params", m.Params.Raw()))
}

func (s *tryStream) ask(ctx context.Context, key string, q protocol.Question) (protocol.Raw, *protocol.Error) {
	id, answered := rand.Text(), make(chan protocol.Raw, 1)
	s.questions.Store(id, answered)
	defer s.questions.Delete(id)
	ctx, cancel := context.WithTimeout(ctx, s.askWait)
	defer cancel()
	if s.write("question", protocol.Object{}.WithText("id", id).WithText("key", key).WithText("method", q.Method).With("params", q.Params.Raw())) == nil {
		select {
		case answer := <-answered:
			return answer, nil
		case <-ctx.Done():
		}
	}
	return nil, protocol.Errorf(protocol.CodeTimeout, "The question %s was not answered in time (server.limits.ask_wait)", key)
}

// end writes the last line. If that fails, the client has left.
func (s *tryStream) end(result routes.Result, problem *protocol.Error) {
	if problem != nil {
		_ = s.write("error", problem.Object())
	} else {
		_ = s.write("result", result.Fields)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.w = nil
}

func (h *handler) answer(w http.ResponseWriter, r *http.Request) {
	data, ok := h.readBody(w, r)
	if !ok {
		return
	}
	answered, open := h.questions.LoadAndDelete(r.PathValue("id"))
	if !open {
		h.writeError(w, http.StatusNotFound, "No such question is waiting for an answer")
		return
	}
	answered.(chan protocol.Raw) <- data
	w.WriteHeader(http.StatusNoContent)
}
