package mcp

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/rest"
)

const (
	defaultPoll = time.Second
	// followFor is how long a task is polled with one set of headers. The caller then comes again, with any renewed token.
	followFor = 30 * time.Second
	// maxFailedPolls is how many polls in a row may fail for a passing cause.
	maxFailedPolls = 5
)

// taskPoller takes one call through a server's task.
// https://modelcontextprotocol.io/seps/2663-tasks-extension
type taskPoller struct {
	taskRef
	client *Client
	call   *upstream.Call
	// answered has the answers that were just sent, whose questions the server may list for a while yet.
	answered protocol.Object
	// message is the latest status message.
	message string
}

// follow gives the task's result or its questions, or else the task again. If it gives up on the task, it cancels it.
func (f *taskPoller) follow(ctx context.Context) (*upstream.Result, error) {
	result, ended, err := f.poll(ctx)
	// After a 401 the caller may come again with a new token.
	if err != nil && !ended && statusOf(err) != http.StatusUnauthorized {
		f.abandon()
	}
	return result, err
}

// poll also reports whether the task needs no cancelling.
func (f *taskPoller) poll(ctx context.Context) (_ *upstream.Result, ended bool, err error) {
	if err := f.sendAnswers(ctx); err != nil {
		return nil, false, err
	}
	memory := budget.From(ctx).Part()
	ctx = budget.With(ctx, memory)
	interval, failures := defaultPoll, 0
	for start := time.Now(); time.Since(start) < followFor || failures > 0; {
		got, err := f.client.sendWithRetries(ctx, f.request(protocol.MethodGetTask), true)
		if err != nil {
			failures++
			if failures > maxFailedPolls || !isTransient(err) {
				return nil, false, err
			}
		} else {
			failures, interval = 0, pollIntervalOf(got.Fields, interval)
			if result, ended, err := f.outcome(ctx, got.Fields); result != nil || err != nil {
				return result, ended, err
			}
		}
		memory.RefundAll()
		if !wait.Sleep(ctx, interval) {
			return nil, false, ctx.Err()
		}
	}
	return &upstream.Result{Task: f.state()}, false, nil
}

func isTransient(err error) bool {
	failure, ok := errors.AsType[*upstream.Error](err)
	return budget.Busy(err) || ok && (failure.Transient || failure.Code == protocol.CodeUnavailable || rest.TransientStatus(failure.Status))
}

func pollIntervalOf(task protocol.Object, otherwise time.Duration) time.Duration {
	for _, key := range []string{"pollIntervalMs", "pollInterval"} {
		if ms, err := strconv.ParseUint(string(task.Get(key)), 10, 32); err == nil {
			return min(max(time.Duration(ms)*time.Millisecond, shortestPause), followFor)
		}
	}
	return otherwise
}

// outcome reads a task's status. It gives neither result nor error while there is only waiting to do.
func (f *taskPoller) outcome(ctx context.Context, task protocol.Object) (_ *upstream.Result, ended bool, err error) {
	switch status := task.Text("status"); {
	case status == "working":
		return nil, false, f.report(task.Text("statusMessage"))
	case status == "cancelled":
		return nil, true, upstream.BadReply(0, "cancelled its task", nil)
	case !f.modern:
		// This waits for the end of the task, and carries its questions meanwhile.
		call := f.request(protocol.MethodTaskResult)
		call.Listener, call.LogLevel, call.RelayQuestions = f.call.Listener, f.call.LogLevel, f.call.RelayQuestions
		result, err := f.client.exchange(ctx, call)
		if isTransient(err) {
			return nil, false, nil // the next poll asks again
		}
		return result, true, err // send cancels the task if that request is given up
	case status == "input_required":
		result, err := f.questions(task.Object("inputRequests"))
		return result, false, err
	case status == "completed" && task.Get("result").Kind() == '{':
		fields, meta := protocol.SplitMeta(task.Object("result"))
		return &upstream.Result{Fields: fields.Without("resultType"), Meta: meta}, true, nil
	case status == "failed":
		if failure, err := protocol.ParseError(task.Get("error")); err == nil {
			return nil, true, failure
		}
	}
	return nil, false, upstream.BadReply(0, "has a task whose status is not known, or lacks its result or error", nil)
}

// report passes a new status message on.
func (f *taskPoller) report(message string) error {
	if message == "" || message == f.message || !f.call.Progress {
		return nil
	}
	f.message = message
	if listener, ok := f.call.Listener.(upstream.TaskListener); ok {
		return listener.TaskStatus(message)
	}
	return nil
}

// questions gives those that are still open as a pending result, or nil if there are none.
func (f *taskPoller) questions(asked protocol.Object) (*upstream.Result, error) {
	asked = asked.Filter(func(key string) bool { return f.answered.Get(key) == nil })
	if len(asked) == 0 {
		return nil, nil
	}
	if !f.call.RelayQuestions {
		return nil, errCannotAsk()
	}
	if err := checkQuestions(f.call, asked); err != nil {
		return nil, err
	}
	return &upstream.Result{Pending: &protocol.Pending{Questions: asked, State: f.state(), Abandon: f.abandon}}, nil
}

func (f *taskPoller) sendAnswers(ctx context.Context) error {
	f.answered, _ = protocol.ParseObject(f.call.Answers)
	if len(f.answered) == 0 {
		return nil
	}
	if err := refusalIn(f.call); err != nil {
		return err
	}
	update := f.request(protocol.MethodUpdateTask)
	update.Answers = f.call.Answers
	_, err := f.client.sendWithRetries(ctx, update, true)
	return err
}

// request gives a call about the task, which goes to the session and process that have it.
func (f *taskPoller) request(method string) *upstream.Call {
	call := *f.call
	call.Method, call.Params, call.Tasks, call.Process = method, protocol.Object{}.WithText("taskId", f.id), upstream.AnyTasks, f.process
	call.State, call.Answers, call.Listener, call.LogLevel = "", nil, nil, ""
	call.Progress, call.RelayQuestions, call.PassesResult = false, false, false
	return &call
}

// abandon cancels the task, unless its caller will come back for it.
func (f *taskPoller) abandon() {
	if f.call.WillResume != nil && f.call.WillResume() {
		return
	}
	c, cancel := f.client, f.request(protocol.MethodCancelTask)
	c.spawn(func() {
		// This leaves time for a process's quiet period after a cancelled poll.
		ctx, stop := context.WithTimeout(context.Background(), 2*cleanupTimeout)
		defer stop()
		if _, err := c.send(ctx, cancel, true); err != nil {
			c.log.Debug("could not cancel an upstream's task", zap.Error(err))
		}
	})
}
