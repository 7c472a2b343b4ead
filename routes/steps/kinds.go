// Package steps has each kind of step in a file of its own, as a function that checks it at load and gives its action.
// A new kind is one more such file, and a row in Kinds.
package steps

import (
	"mcpproxy/config"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/steps/httpstep"
)

// Kinds is the table of steps, in the order in which the reference and hints list them.
func Kinds() []compile.Kind {
	const calls, answers, mayWrite, inLogin = config.Calls, config.Answers, config.MayWrite, config.InLogin
	return []compile.Kind{
		compile.NewKind("let", "template", config.Pure|inLogin, let, "Give names to values."),
		compile.NewKind("notify", "", 0, notify, "Send a notification to the caller, or to listening clients."),
		compile.NewKind("sleep", "template", inLogin, sleep, "Wait, for example 200ms."),
		compile.NewKind("http", "", calls|mayWrite|inLogin, httpstep.Compile, "Call an HTTP upstream."),
		compile.NewKind("mcp", "", calls|mayWrite, mcp, "Call an MCP upstream."),
		compile.NewKind("call", "", mayWrite|config.Returns, call, "Call a flow, or another route. As the last step, its outcome is the answer."),
		compile.NewKind("respond", "template", answers|inLogin, respond, "End the route with this answer."),
		compile.NewKind("respond_raw", "template", answers, respondRaw, "End the route with this protocol result."),
		compile.NewKind("fail", "", answers|inLogin, fail, "End the route with an error."),
		compile.NewKind("each", "", mayWrite|inLogin, each, "Run steps for each item of a list."),
		compile.NewKind("repeat", "", mayWrite|inLogin, repeat, "Run steps until a condition holds."),
		compile.NewKind("parallel", "", mayWrite|inLogin, parallel, "Run steps side by side."),
		compile.NewKind("replay", "", answers, replayStep, "End the route as the recorded call with the same params ended."),
		compile.NewKind("state", "", mayWrite, state, "Read or change stored values."),
		compile.NewKind("ask", "", 0, ask, "Put questions to the client. Each reply is bound to its key."),
		compile.NewKind("task", "", 0, task, "Run the rest of a tool in the background."),
	}
}
