package rules

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/result"
	"mcpproxy/routes/template"
)

// A confirmation shows this many arguments, and this much of each, so that a long one hides no other.
const shownArguments, shownBytes = 60, 500

// confirmation is a compiled confirm key.
type confirmation struct {
	// message gives text, or false to ask nothing. Anything else asks with no words of the author's.
	message *template.Template
	reads   *template.Reads
	// question is an ask step, which reads the whole text under the name message.
	question *compile.Body
}

// bareCondition matches an expression that was written as those of allow and if may be.
var bareCondition = regexp.MustCompile(`^[^$]*\b(params|caller|route|request|client)\.\w[^$]*$`)

// compileConfirm gives nil if nothing, or false, was written.
func compileConfirm(b *compile.Block, written *node.Node) *confirmation {
	c := &confirmation{message: b.Compile(written), reads: b.Reads}
	switch v, constant := c.message.Constant(); {
	case written == nil || v == false:
		return nil
	case constant && v != true && protocol.TypeName(v) != "string":
		b.Hint(written.Pos, "confirm must be true, or a message", "write confirm: true")
	case constant && bareCondition.MatchString(written.Text):
		b.Hint(written.Pos, "confirm would show this expression as its message, and always ask", "write ${{ "+written.Text+" }}")
	}
	question := &config.Question{Method: protocol.MethodElicit, Params: node.Of(map[string]any{
		"message": "${{ message }}", "requestedSchema": map[string]any{"type": "object", "properties": map[string]any{}},
	}, written.Pos)}
	asking := b.NewBlock(&compile.Route{Kind: protocol.Flow, Decl: &config.Route{}})
	asking.Bind("message", nil)
	step := asking.StepOf("ask", config.Map[*config.Question]{{Key: "confirm", Value: question}})
	step.Node = written
	c.question = asking.Hook([]*config.Step{step})
	return c
}

func (c *confirmation) certain() bool {
	_, constant := c.message.Constant()
	return constant || c.message.Mixed()
}

// confirmHook puts all of a route's confirmations as one question. Locals gives the names that their messages read.
func confirmHook(all []*confirmation, route *engine.Callee, format result.Format, locals func(context.Context, *engine.Invocation) (map[string]any, error)) *policy.Hook {
	hook := policy.NewHook(&all[0].question.Program, route, format)
	hook.Locals = func(ctx context.Context, inv *engine.Invocation) (_ map[string]any, err error) {
		var paragraphs []string
		asks, scope := false, inv.Child(route, inv.Input)
		if scope.Locals, err = locals(ctx, inv); err != nil {
			return nil, err
		}
		for _, c := range all {
			v, err := scope.Evaluate(ctx, c.message, c.reads)
			if err != nil {
				return nil, err
			}
			if text, ok := v.(string); ok && text != "" && !slices.Contains(paragraphs, text) {
				paragraphs = append(paragraphs, text)
			}
			asks = asks || v != false
		}
		if !asks {
			return nil, nil
		}
		return map[string]any{"message": strings.Join(append(paragraphs, describeCall(inv)), "\n\n")}, nil
	}
	skipped := " was not run"
	if route.Kind == protocol.Resource {
		skipped = " was not read"
	}
	hook.Explain = func(name, message string) string {
		if strings.HasPrefix(message, "The user ") || strings.HasPrefix(message, "The client ") {
			return message + ", so " + name + skipped
		}
		return message
	}
	return hook
}

// describeCall shows what is about to run. The arguments are JSON, so that no caller's text can pass for the proxy's.
func describeCall(inv *engine.Invocation) string {
	if inv.Callee.Kind == protocol.Resource {
		return fmt.Sprintf("Read %q?", inv.Name)
	}
	if len(inv.Input.Value) == 0 {
		return fmt.Sprintf("Run %s?", inv.Name)
	}
	text, names := fmt.Sprintf("Run %s with these arguments?", inv.Name), slices.Sorted(maps.Keys(inv.Input.Value))
	for _, name := range names[:min(len(names), shownArguments)] {
		value, _ := protocol.Marshal(inv.Input.Value[name]) // it came as JSON
		label := strings.Trim(string(protocol.Quote(protocol.Shorten(name, 100))), `"`)
		text += "\n  " + label + ": " + protocol.Shorten(string(value), shownBytes)
	}
	if len(names) > shownArguments {
		text += fmt.Sprintf("\n  and %d more, which are not shown", len(names)-shownArguments)
	}
	return text
}
