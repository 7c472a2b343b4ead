package configtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// These bound what one failure shows.
const (
	maxLines     = 10
	maxValueSize = 600
)

// checkExpectations compares the outcome of a call with what the test expects.
func (tr *testRun) checkExpectations(ctx context.Context, c *call, got map[string]any) {
	want := cmp.Or(c.Expect, &config.Expect{})
	switch failed := got["error"] != nil; {
	case failed && want.Error == nil && (want.Result != nil || !slices.Contains(namesRead(c.that), "error")):
		tr.failf(c.At(c.key), "", "%s gave an error that the test does not expect\nerror: %s", c.name, tr.formatValue(got["error"]))
		return
	case !failed && want.Error != nil:
		tr.failf(want.KeyAt("error"), "", "%s gave no error\nresult: %s", c.name, tr.formatValue(got["result"]))
		return
	}
	tr.match("result", want.Result, got)
	tr.match("error", want.Error, got)
	tr.match("notifications", want.Notifications, got)
	tr.match("requests", want.Requests, got)
	if c.that != nil {
		tr.evaluate(ctx, c, got)
	}
}

func namesRead(t *expr.Template) (names []string) {
	if t != nil {
		for _, path := range t.Reads() {
			names = append(names, path[0])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (tr *testRun) evaluate(ctx context.Context, c *call, got map[string]any) {
	scope := expr.NewScope(ctx)
	defer scope.Release()
	for name, v := range got {
		scope.Set(name, v)
	}
	holds, err := c.that.Test(scope)
	if holds && err == nil {
		return
	}
	text := "the condition is false"
	if err != nil {
		text = "the condition can't be evaluated: " + err.Error()
	}
	for _, name := range namesRead(c.that) {
		text += "\n" + name + ": " + tr.formatValue(got[name])
	}
	tr.failf(c.Expect.That.Pos, "", "%s", text)
}

// difference is one place where a value is not what was expected.
type difference struct {
	at              node.Pos
	path, want, got string
}

// match reports all the differences under one name together, at the position of the first.
func (tr *testRun) match(name string, want *node.Node, got map[string]any) {
	if want == nil {
		return
	}
	found := tr.compare(name, want, got[name])
	if len(found) == 0 {
		return
	}
	text := fmt.Sprintf("expect.%s does not match", name)
	for _, d := range found[:min(len(found), maxLines)] {
		text += fmt.Sprintf("\n%s\n  - want %s\n  + got  %s", d.path, d.want, d.got)
	}
	if len(found) > maxLines {
		text += fmt.Sprintf("\nand %d more", len(found)-maxLines)
	}
	tr.failf(found[0].at, "", "%s", text)
}

func (tr *testRun) compare(path string, want *node.Node, got any) (found []difference) {
	differs := func(note string) []difference {
		return []difference{{want.Pos, path + note, tr.formatValue(want.Value()), tr.formatValue(got)}}
	}
	fields, isMap := got.(map[string]any)
	items, isList := got.([]any)
	switch {
	case want.Kind == node.Object && isMap:
		for _, f := range want.Fields {
			if v, ok := fields[f.Key]; ok {
				found = append(found, tr.compare(path+"."+f.Key, f.Value, v)...)
			} else {
				found = append(found, difference{f.Pos, path + "." + f.Key, tr.formatValue(f.Value.Value()), "no such key in " + tr.formatValue(got)})
			}
		}
	case want.Kind == node.List && isList:
		if len(items) != len(want.Items) {
			return differs(fmt.Sprintf(" has a length of %d, not %d", len(items), len(want.Items)))
		}
		for i, item := range want.Items {
			found = append(found, tr.compare(fmt.Sprintf("%s[%d]", path, i), item, items[i])...)
		}
	case isMap || isList || !protocol.SameValue(want.Value(), node.Of(got, node.Pos{}).Value()):
		return differs("")
	}
	return found
}

// formatValue gives a value as JSON. It is masked before it is cut, since half a secret would not be recognised.
func (tr *testRun) formatValue(v any) string {
	raw, _ := protocol.Marshal(v) // it was decoded from JSON
	return protocol.Shorten(tr.masker.Text(string(raw)), maxValueSize)
}

// attachLog moves the log into the call's first failure, if it has one. The log has what a client is not told.
func (tr *testRun) attachLog() {
	entries := tr.log.TakeAll()
	if len(tr.failures) == 0 {
		return
	}
	for _, entry := range entries[:min(len(entries), maxLines)] {
		line, fields := "\nlog: "+entry.Message, entry.ContextMap()
		for _, key := range []string{"upstream", "notification", "problem", "error"} {
			if v, ok := fields[key]; ok {
				line += fmt.Sprint(": ", v)
			}
		}
		if !strings.HasSuffix(line, errNoReply.Error()) {
			tr.failures[0].Message += tr.masker.Text(line)
		}
	}
}
