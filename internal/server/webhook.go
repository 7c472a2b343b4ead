package server

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/auth"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/upstream"
)

// hooksPath is followed by a webhook's name.
const hooksPath = "/hooks/"

// serveWebhook serves one delivery. It has its own proof in place of the endpoint's auth.
func (s *Server) serveWebhook(w http.ResponseWriter, r *http.Request, name string) {
	status, body := s.deliver(w, r, name)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the sender may have left
}

func (s *Server) deliver(w http.ResponseWriter, r *http.Request, name string) (status int, _ protocol.Raw) {
	refuse := func(status int, format string, args ...any) (int, protocol.Raw) {
		problem := protocol.Errorf(status, format, args...)
		s.log.Info("refused a delivery", zap.String("route", protocol.Shorten(name, 200)), zap.String("from", r.RemoteAddr), zap.Int("status", status))
		return status, errorBody(problem)
	}
	if webhookOf(s.live.tables.Peek(), name) == nil {
		return refuse(http.StatusNotFound, "There is no such webhook")
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return refuse(http.StatusMethodNotAllowed, "A webhook takes only POST")
	}
	busy := func(problem *protocol.Error) (int, protocol.Raw) {
		w.Header().Set("Retry-After", "1")
		return refuse(http.StatusServiceUnavailable, "%s", problem.Message)
	}
	// Each webhook has a caller's share, since anyone can send it a body.
	memory, limit := s.memory.Open(config.TriggerCallerPrefix+name), s.live.settings().limits.MessageBytes
	defer memory.Close()
	body, err := readBody(w, r, memory, limit)
	if noMemory, ok := errors.AsType[*budget.Error](err); ok {
		return busy(s.refuseForMemory(noMemory))
	} else if errors.Is(err, protocol.ErrTooLarge) {
		return refuse(http.StatusRequestEntityTooLarge, "The body is larger than %d bytes (server.limits.message_bytes)", int64(limit))
	} else if err != nil {
		return refuse(http.StatusBadRequest, "The body could not be read to its end")
	}

	// The config that checks the delivery is the one that runs it, though a reload may have come while it was read.
	table, now := s.live.acquire()
	defer table.Release()
	hook := webhookOf(table.Table, name)
	if hook == nil {
		return refuse(http.StatusNotFound, "There is no such webhook")
	}
	// A web page has no secret, so only an open webhook needs Host and Origin checked. Other senders may use any name.
	if problem := now.site.check(r); problem != nil && hook.Secret() == "" {
		return refuse(http.StatusForbidden, "%s", problem.Message)
	}
	if !auth.VerifyDelivery(hook, r.Header, body) {
		s.unauthorized.Add(1)
		if hook.Bearer != "" {
			w.Header().Set("Www-Authenticate", `Bearer realm="hooks"`)
		}
		return refuse(http.StatusUnauthorized, "The signature or token is missing or wrong")
	}
	x := &exchange{req: routes.Request{Header: auth.WithoutProof(hook, r.Header)}, memory: memory}
	if table.FindTrigger(name).Sandboxed() {
		var problem *protocol.Error
		if x.req.SandboxName, problem = NamedSandbox(table.Table, r.Header, r.URL.RawQuery); problem != nil {
			return refuse(http.StatusBadRequest, "%s", problem.Message)
		}
	}
	if problem := s.enter(x); problem != nil {
		return busy(problem)
	}
	defer s.leave(x)
	if err := parseDelivery(&x.req, body, now.limits.Depth); err != nil {
		return refuse(http.StatusBadRequest, "The body must be a JSON object or a form: %v", err)
	}
	// A sender that hangs up cancels nothing.
	ctx, call := s.running.add("", nil)
	defer s.running.remove("", call)
	result, problem := table.RunTrigger(budget.With(ctx, memory), name, &x.req)
	if problem != nil && problem.Refusal != nil {
		setRetryAfter(w, problem.Refusal)
		return problem.Refusal.Status, errorBody(problem)
	}
	if problem != nil {
		if seconds := problem.RetryAfter(); seconds != "" {
			w.Header().Set("Retry-After", seconds)
		}
		return failureStatus(result, problem), errorBody(problem)
	}
	value, _ := result.Value.(protocol.Raw)
	return http.StatusOK, value
}

func webhookOf(table *routes.Table, name string) *config.Webhook {
	if route := table.FindTrigger(name); route != nil {
		return route.Decl.Trigger.Webhook
	}
	return nil
}

func errorBody(problem *protocol.Error) protocol.Raw {
	return protocol.Object{}.With("error", problem.Object().Raw()).Raw()
}

// failureStatus tells the sender whether to try again, which it does after a 5xx.
func failureStatus(result routes.Result, problem *protocol.Error) int {
	switch inv := result.Invocation; {
	case inv.Unrepeatable.Load():
		return http.StatusUnprocessableEntity
	case !inv.Accepted && problem.Code == protocol.CodeInvalidParams:
		return http.StatusBadRequest
	case problem.Code == protocol.CodeRateLimited:
		return http.StatusServiceUnavailable
	case problem.Code >= 500 && problem.Code <= 599:
		return problem.Code
	}
	return http.StatusInternalServerError
}

// parseDelivery sets a request's params from its body.
func parseDelivery(req *routes.Request, body []byte, maxDepth int) (err error) {
	switch body = bytes.TrimSpace(body); {
	case len(body) == 0:
	// curl labels JSON as a form unless it is told otherwise.
	case upstream.MediaType(req.Header.Get("Content-Type")) == "application/x-www-form-urlencoded" && body[0] != '{' && body[0] != '[':
		req.Params, err = parseForm(string(body))
		req.Form = true
	default:
		req.Params, err = protocol.ParseParams(body, maxDepth)
	}
	req.Params = req.Params.Without("_meta") // which would pass for the proxy's own at an MCP upstream
	return err
}

// parseForm gives each field as text, and one that is repeated as a list.
func parseForm(body string) (protocol.Object, error) {
	form, err := url.ParseQuery(body)
	if err != nil {
		return nil, err
	}
	fields := make(map[string]any, len(form))
	for name, values := range form {
		if slices.ContainsFunc(append([]string{name}, values...), func(text string) bool { return !utf8.ValidString(text) }) {
			return nil, errors.New("a field is not UTF-8")
		}
		fields[name] = values[0]
		if len(values) > 1 {
			fields[name] = protocol.Items(values)
		}
	}
	return protocol.ObjectOf(fields, nil)
}
