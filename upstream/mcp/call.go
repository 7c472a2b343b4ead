package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp/transport"
	"mcpproxy/upstream/rest"
)

const (
	// shortestPause is the least time before asking again, whatever the server says.
	shortestPause = 20 * time.Millisecond
	// maxRounds bounds how often a call is made again for a server that has no question and no result.
	maxRounds = 64
)

// Call implements upstream.MCPService.
func (c *Client) Call(ctx context.Context, call *upstream.Call) (*upstream.Result, error) {
	if task, ok := parseTaskRef(call.State); ok {
		return (&taskPoller{taskRef: task, client: c, call: call}).follow(ctx)
	}
	return c.exchange(ctx, call)
}

// exchange makes a call up to the server's result, or up to questions that the caller can be asked.
func (c *Client) exchange(ctx context.Context, call *upstream.Call) (*upstream.Result, error) {
	var pause wait.Backoff
	for round := range maxRounds {
		result, err := c.sendRound(ctx, call)
		if err != nil && call.Tasks == upstream.RequiredTasks && wantsTasks(err) {
			again := *call
			again.Tasks, call = upstream.AnyTasks, &again
			result, err = c.sendRound(ctx, call)
		}
		if round > 0 && (statusOf(err) == http.StatusUnauthorized || statusOf(err) == http.StatusForbidden) {
			// With that status on it, the failure would lead to a new token and a second start of the call.
			return nil, upstream.BadReply(0, "refused the proxy's credentials after it had begun the call, which was not made again", nil)
		}
		if err != nil || result.Pending == nil || call.RelayQuestions {
			return result, err
		}
		// The server asks nothing, and only wants the call again with its state.
		again := *call
		again.State, call = result.Pending.State, &again
		if !wait.Sleep(ctx, pause.After(0)) {
			return nil, ctx.Err()
		}
	}
	return nil, upstream.BadReply(0, fmt.Sprintf("still had no result after %d rounds", maxRounds), nil)
}

func (c *Client) sendRound(ctx context.Context, call *upstream.Call) (*upstream.Result, error) {
	if call.RelayQuestions {
		return c.relay(ctx, call)
	}
	return c.sendWithRetries(ctx, call, true)
}

// Notify implements upstream.MCPService.
func (c *Client) Notify(ctx context.Context, call *upstream.Call) error {
	_, err := c.sendWithRetries(ctx, call, false)
	return err
}

// sendWithRetries tries a call again only if it never left: nothing says that an MCP request is safe to repeat.
func (c *Client) sendWithRetries(ctx context.Context, call *upstream.Call, isRequest bool) (*upstream.Result, error) {
	latest := c.settings.Load()
	timeout := c.timeoutOf(call.Method)
	if _, relayed := call.Listener.(*relayedCall); relayed {
		timeout = 0 // relay applies the timeout, which does not run while the call is parked
	}
	for retry := (rest.Retrier{Left: latest.retries}); ; {
		result, err := wait.Within(ctx, timeout, func(ctx context.Context) (*upstream.Result, error) { return c.send(ctx, call, isRequest) })
		if !retry.Again(ctx, nil, err) {
			return result, err
		}
	}
}

// send sends a call. It sends it a second time only if the server turned the first away unread,
// for a cause that has since been put right.
func (c *Client) send(ctx context.Context, call *upstream.Call, isRequest bool) (*upstream.Result, error) {
	memory := budget.From(ctx)
	memory.AwaitReply()
	defer memory.EndAwait()
	for first := true; ; first = false {
		s, ticket, err := c.admit(ctx, call, isRequest)
		if err != nil {
			return nil, err
		}
		if call.Identity != nil && !s.stateless {
			s.header.Store(new(call.Header))
		}
		r := s.prepare(call, isRequest)
		r.Ticket = ticket
		if call.LogLevel != "" {
			s.setLogLevel(ctx, call.LogLevel)
		}
		result, err := r.runTracked(ctx)
		if err != nil && !budget.Refused(err) && s.mux != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			s.checkAlive()
		}
		if err == nil && !isRequest && ticket != nil {
			s.flush(ctx, transport.QuietPeriod)
		}
		if err != nil && ctx.Err() != nil && call.Method == protocol.MethodTaskResult {
			(&taskPoller{taskRef: taskRef{process: call.Process, id: call.Params.Text("taskId")}, client: c, call: call}).abandon()
		}
		ticket.Release()
		again := err != nil && r.Rejected && c.recoverFromRejection(ctx, s, call, err)
		s.release()
		if !again || !first {
			return result, err
		}
	}
}

// admit gives the session that carries a call. If that multiplexes, it also waits for a ticket. The caller must release both.
func (c *Client) admit(ctx context.Context, call *upstream.Call, isRequest bool) (*session, *transport.Ticket, error) {
	if call.Process > c.scheduler.Processes {
		return nil, nil, upstream.BadReply(0, "no longer has the process that ran the task, since its processes setting was lowered", nil)
	}
	if !c.connector.multiplexes() {
		s, err := c.connector.acquire(ctx, call)
		if err != nil || s.mux == nil {
			return s, nil, err
		}
		s.release()
	}
	key := c.keyOf(call)
	// A custom notification names no request, so only a call that runs alone can be sure of its own.
	// A client's notification may make the server send some too.
	caller := transport.Caller{Owner: call.Owner, Unidentified: call.Unidentified, Process: call.Process, Exclusive: !isRequest || !protocol.Reserved(call.Method)}
	ticket, err := c.scheduler.Await(ctx, key, caller)
	if errors.Is(err, transport.ErrStalled) {
		err = upstream.Unavailable(c.connector.busy("which waits for a client's answer"), nil)
	}
	if err != nil {
		return nil, nil, err
	}
	for key.ProcessIndex = ticket.ProcessIndex; ; {
		s, err := c.sessions.acquire(ctx, key, call.Header)
		if err != nil {
			ticket.Release()
			return nil, nil, err
		}
		if !s.awaitCheck(ctx) {
			s.release()
			continue
		}
		usable := s.mux == nil || s.mux.Admit(ctx, caller)
		if usable && c.shared && s.mux != nil && s.mux.OwnerChanged(call.Owner) {
			s.flush(ctx, transport.QuietPeriod) // for what the server still sends after the other owner's result
		}
		if usable && ctx.Err() == nil {
			return s, ticket, nil
		}
		if !usable {
			c.log.Info("replacing a process or session that may still be working on another client's cancelled call")
			c.sessions.drop(s)
		}
		s.release()
		if ctx.Err() != nil {
			ticket.Release()
			return nil, nil, ctx.Err()
		}
	}
}

// recoverFromRejection looks for the cause of a rejection in what the client remembers of the server.
// It reports whether it found one, so that the call is worth sending again.
func (c *Client) recoverFromRejection(ctx context.Context, s *session, call *upstream.Call, err error) bool {
	if !s.stateless {
		if !errors.Is(err, transport.ErrSessionGone) && s.alive(ctx) {
			return false
		}
		c.sessions.drop(s)
		return true
	}
	code, answered := codeOf(err)
	if code == protocol.CodeHeaderMismatch && call.Method == protocol.MethodCallTool {
		return c.catalog.read(ctx, s, call, listings()[0], &upstream.Catalog{}) == nil
	}
	mayBeLegacy := !answered || code == protocol.CodeUnsupportedVersion || code == protocol.CodeInvalidRequest || code == codeServerError
	if !mayBeLegacy || !c.era.forget(eraModern) {
		return false
	}
	era, _, err := s.detectEra(ctx, call.Header)
	return err == nil && era == eraLegacy
}

// statusOf gives the HTTP status behind a failure, or 0.
func statusOf(err error) int {
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		return failure.Status
	}
	return 0
}

// codeOf gives the code of the JSON-RPC error that a server answered with, and false for any other error.
func codeOf(err error) (int, bool) {
	if answer, ok := errors.AsType[*protocol.Error](err); ok {
		return answer.Code, true
	}
	return 0, false
}
