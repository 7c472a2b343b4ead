package steps

import (
	"fmt"
	"time"

	"mcpproxy/config/node"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

func sleep(b *compile.Block, written *node.Node) engine.Action {
	length, certain := template.Typed(b.Names, written, written.Pos, duration)
	b.Waits += certain
	b.Compiled.Resume = func(r *engine.Runner, state *engine.State) (any, error) { return nil, r.ResumeSleep(state) }
	return func(r *engine.Runner) (any, error) {
		d, err := length(r.Scope)
		if err != nil {
			return nil, err
		}
		return nil, r.Sleep(d)
	}
}

func duration(v any) (time.Duration, error) {
	text, _ := v.(string)
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%v is not a duration: write a number and one of ms, s, m and h, such as 200ms", v)
	}
	return d, nil
}
