package steps

import (
	"fmt"
	"time"

	"mcpproxy/config/node"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
)

func sleep(b *compile.Block, written *node.Node) engine.Action {
	length := b.Compile(written)
	if v, ok := length.Constant(); ok {
		d, err := duration(v)
		b.Check(written.Pos, err)
		b.Waits += d
	}
	return func(r *engine.Runner) (any, error) {
		v, err := length.Value(r.Scope)
		if err != nil {
			return nil, err
		}
		d, err := duration(v)
		if err != nil {
			return nil, length.At(err)
		}
		return nil, r.Clock.Sleep(r.Ctx, d)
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
