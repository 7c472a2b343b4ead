package main

import (
	"bufio"
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes"
	"mcpproxy/routes/tasks"
)

// terminal shows a call's notifications to the person who made it, and puts its questions to them.
type terminal struct {
	cmd   *cobra.Command
	lines *bufio.Scanner
	// sending keeps notifications from mixing.
	sending sync.Mutex
	// progress is nil unless a task is followed.
	progress *progressLine
}

// Send implements routes.Peer.
func (t *terminal) Send(m *protocol.Message) error {
	t.sending.Lock()
	defer t.sending.Unlock()
	if t.progress != nil && m.Method == protocol.NoteProgress {
		t.progress.set(tasks.ProgressText(m.Params))
		return nil
	}
	defer t.progress.hide()()
	t.cmd.PrintErrln(m.Method, string(m.Params.Without(protocol.MetaProgressToken).Raw()))
	return nil
}

// converse makes a call. With showProgress, its progress is a line of its own.
func (t *terminal) converse(ctx context.Context, table *routes.Table, req *routes.Request, showProgress bool) (routes.Result, *protocol.Error) {
	if showProgress {
		var stop func()
		t.progress, stop = startProgress(ctx, t.cmd.ErrOrStderr())
		defer stop()
	}
	return table.Converse(ctx, req, t.ask)
}

// line reads one answer, and reports false once there are no more.
func (t *terminal) line(ctx context.Context, prompt string) (string, bool) {
	t.cmd.PrintErr(prompt)
	read := make(chan bool, 1)
	go func() { read <- t.lines.Scan() }()
	select {
	case ok := <-read:
		if ok {
			return strings.TrimSpace(t.lines.Text()), true
		}
	case <-ctx.Done():
	}
	t.cmd.PrintErrln()
	return "", false
}

// ask is a routes.Asker. An interrupt is no answer: it cancels the call.
func (t *terminal) ask(ctx context.Context, _ string, q protocol.Question) (protocol.Raw, *protocol.Error) {
	defer t.progress.hide()()
	answer := t.answer(ctx, q)
	if ctx.Err() != nil {
		return nil, protocol.Errorf(protocol.CodeCancelled, "The request was cancelled")
	}
	return answer, nil
}

func (t *terminal) answer(ctx context.Context, q protocol.Question) protocol.Raw {
	var reply map[string]any
	switch q.Method {
	case protocol.MethodElicit:
		reply = t.elicit(ctx, q.Params)
	case protocol.MethodSample:
		t.cmd.PrintErrln("The server asks a model:", protocol.Indented(q.Params.Get("messages")))
		text, ok := t.line(ctx, "Answer in its place: ")
		if !ok {
			return protocol.ErrorAsAnswer(protocol.Errorf(-1, "no answer was typed"))
		}
		reply = map[string]any{"role": "assistant", "model": "terminal", "content": map[string]any{"type": "text", "text": text}}
	default:
		dir, _ := os.Getwd() // without one, the root is /
		reply = map[string]any{"roots": []any{map[string]any{"uri": (&url.URL{Scheme: "file", Path: filepath.ToSlash(dir)}).String()}}}
	}
	raw, _ := protocol.Marshal(reply) // all of it is JSON
	return raw
}

func (t *terminal) elicit(ctx context.Context, params protocol.Object) map[string]any {
	t.cmd.PrintErrln(params.Text("message"), params.Text("url"))
	form := params.Object("requestedSchema")
	fields, content := form.Object("properties"), map[string]any{}
	if len(fields) == 0 {
		text, ok := t.line(ctx, "Accept? [y/N]: ")
		if !ok {
			return map[string]any{"action": "cancel"}
		}
		if yes, _ := yesOrNo(text); !yes {
			return map[string]any{"action": "decline"}
		}
	}
	for _, m := range fields {
		v, ok := t.field(ctx, m, slices.Contains(protocol.UnquoteAll(form.Get("required")), m.Name))
		if !ok {
			return map[string]any{"action": "cancel"}
		}
		if v != nil {
			content[m.Name] = v
		}
	}
	return map[string]any{"action": "accept", "content": content}
}

// field asks until it gets a value that fits. It gives nil for an optional field that is left empty.
func (t *terminal) field(ctx context.Context, m protocol.Member, required bool) (any, bool) {
	field, _ := protocol.ParseObject(m.Value)
	kind, fallback := field.Text("type"), field.Get("default")
	prompt := "  " + cmp.Or(field.Text("title"), m.Name) + " (" + expected(field) + ")"
	if fallback != nil {
		prompt += " [" + string(fallback) + "]"
	}
	rules, err := schema.CompileForeign(m.Value)
	for {
		text, ok := t.line(ctx, prompt+": ")
		switch {
		case !ok:
			return nil, false
		case text == "" && fallback != nil:
			v, _ := protocol.Decode(fallback)
			return v, true
		case text == "" && !required:
			return nil, true
		}
		v := readTyped(text, kind)
		if err != nil || len(rules.Validate(v)) == 0 {
			return v, true
		}
		t.cmd.PrintErrln(" ", schema.Summary(rules.Validate(v)))
	}
}

// expected says what to type for a field.
func expected(field protocol.Object) string {
	if items := field.Object("items"); items != nil {
		return "any of " + expected(items)
	}
	var choices []string
	for _, raw := range slices.Concat(field.List("enum"), field.List("oneOf"), field.List("anyOf")) {
		if titled, err := protocol.ParseObject(raw); err == nil {
			raw = titled.Get("const")
		}
		text, _ := protocol.Unquote(raw)
		choices = append(choices, cmp.Or(text, string(raw)))
	}
	return cmp.Or(strings.Join(choices, ", "), strings.Replace(field.Text("type"), "boolean", "y/n", 1))
}

func readTyped(text, kind string) any {
	if yes, ok := yesOrNo(text); ok && kind == "boolean" {
		return yes
	}
	if kind == "array" {
		items := []any{}
		for item := range strings.SplitSeq(text, ",") {
			items = append(items, strings.TrimSpace(item))
		}
		return items
	}
	if v, err := protocol.Decode([]byte(text)); err == nil && kind != "string" {
		return v
	}
	return text
}

func yesOrNo(text string) (yes, ok bool) {
	text = strings.ToLower(text)
	yes = slices.Contains([]string{"y", "yes", "true"}, text)
	return yes, yes || slices.Contains([]string{"n", "no", "false"}, text)
}

// Noticed implements engine.NoticePeer.
func (t *terminal) Noticed(n *routes.Notice) {
	params, _ := protocol.ParseObject(n.Params)                     // it was written from one
	_ = t.Send(&protocol.Message{Method: n.Method, Params: params}) // it only prints
}
