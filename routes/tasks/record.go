package tasks

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/parts"
)

// record is a task as it is stored: this as JSON, a newline, and its body. That is part of the stored format.
type record struct {
	// Steps is the tool's StepsHash.
	Tool, Steps string
	Status      engine.TaskStatus
	// Message is the latest progress, or why the task has ended with no result or asks again.
	Message                   string `json:",omitzero"`
	Created, Updated, Expires time.Time
	Poll, Wait                time.Duration
	// Worker is the process that runs it. Claim goes up each time that another does, and fences off the one before.
	Worker string
	Claim  int
	// Delivered means that the client may know its id. Otherwise only the call that started it does.
	Delivered bool `json:",omitzero"`
	// Cancel means that it is to be cancelled, which its worker does.
	Cancel bool `json:",omitzero"`
	// Round counts the times that it has asked. Questions and Answers are those of the latest, until it has gone on.
	Round              int          `json:",omitzero"`
	Questions, Answers protocol.Raw `json:",omitzero"`
	// Failure is what it failed with, the reason for an isError result, or what was wrong with the last answers.
	Failure *engine.Failure `json:",omitzero"`
	// Values names those of its saved run that are stored apart.
	Values []string `json:",omitzero"`

	// body is the sealed run while it runs, and the result once it is completed.
	body []byte
}

func parseRecord(data []byte) (*record, error) {
	head, body, _ := bytes.Cut(data, []byte("\n"))
	rec := &record{body: body}
	if err := json.Unmarshal(head, rec); err != nil {
		return nil, fmt.Errorf("reading a task: %w", err)
	}
	return rec, nil
}

// bytes gives the stored form, with this many spaces after the JSON.
func (rec *record) bytes(padding int) ([]byte, error) {
	head, err := json.Marshal(rec)
	return slices.Concat(head, bytes.Repeat([]byte(" "), padding), []byte("\n"), rec.body), err
}

// size is what counts against server.limits.task_bytes.
func (rec *record) size() int { return len(rec.body) + len(rec.Questions) + len(rec.Answers) }

func (rec *record) ended() bool { return rec.Status.Ended() }

// fits reports whether a tool, which may be nil, has the steps that the task was saved in.
func (rec *record) fits(tool *engine.Endpoint) bool {
	return tool != nil && tool.StepsHash() == rec.Steps
}

// end gives the task a final status, and lets go of all that only a running one needs.
func (rec *record) end(status engine.TaskStatus, result []byte, failure *engine.Failure) {
	rec.Status, rec.body, rec.Failure, rec.Message, rec.Questions, rec.Answers = status, result, failure, "", nil, nil
	rec.Values = nil
	if status != engine.TaskCompleted {
		rec.Message = protocol.Shorten(failure.Public.Message, maxMessageBytes)
	}
}

// unanswered gives the questions that wait for an answer.
func (rec *record) unanswered() protocol.Object {
	questions, _ := protocol.ParseObject(rec.Questions) // both were written from objects
	answers, _ := protocol.ParseObject(rec.Answers)
	return questions.Filter(func(name string) bool { return answers.Get(name) == nil })
}

// answer takes the answers that are given, by the name of a question. It ignores those that are not waited for.
func (rec *record) answer(given func(name string) protocol.Raw) {
	if rec.Status != engine.TaskInputRequired {
		return
	}
	answers, _ := protocol.ParseObject(rec.Answers) // it was written from one
	for _, m := range rec.unanswered() {
		answers = answers.With(m.Name, given(m.Name))
	}
	rec.Answers = answers.Raw()
	if len(rec.unanswered()) == 0 {
		rec.Status, rec.Message, rec.Failure = engine.TaskWorking, "", nil
	}
}

// result gives that of a completed task.
func (rec *record) result() engine.Result {
	stored, _ := protocol.ParseObject(rec.body) // it was written from one
	result := engine.StoredResult(stored)
	if rec.Failure != nil {
		result.Failure = rec.Failure.Public
	}
	return result
}

// limitedResult is result, under its tool's max_result. It is cut each time that it is asked for, since parts do not last.
func (rec *record) limitedResult(ctx context.Context, env *engine.Env, req *engine.Request) engine.Result {
	tool := env.Routes.Find(protocol.Tool, rec.Tool)
	if tool == nil {
		return rec.result()
	}
	return parts.Limit(ctx, env, req, rec.Tool, tool.MaxResult, rec.result())
}
