package routes

import (
	"cmp"
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// tape is what a replay answers to one set of params.
type tape struct {
	params map[string]any
	// masked means that the stars in params stand for a secret.
	masked bool
	key    string
	at     node.Pos
	takes  []take
}

// take is one recorded answer. Until is the number of the last call that gets it.
type take struct {
	notices []protocol.Message
	result  Result
	problem *protocol.Error
	until   int
}

// ParamsKey is equal for params that a replay takes to be the same.
func ParamsKey(params any) string {
	key, _ := protocol.Marshal(protocol.ByValue(params)) // they were JSON, and come back with their keys sorted
	return string(key)
}

func (b *block) replay(decls []*config.Recorded) action {
	var tapes []*tape
	index := map[string]*tape{}
	for _, decl := range decls {
		if b.route.Decl.Broken {
			break
		}
		params, _ := decl.Params.Value().(map[string]any)
		if params == nil {
			params = map[string]any{}
		}
		key, next := ParamsKey(params), takeOf(decl)
		b.checkTake(decl, next)
		if decl.Masked {
			key += " masked"
		}
		if t := index[key]; t != nil {
			next.until += t.takes[len(t.takes)-1].until
			t.takes, b.body.writes = append(t.takes, next), true
		} else {
			index[key] = &tape{params: params, masked: decl.Masked, key: digest([]byte(key)), at: decl.Pos(), takes: []take{next}}
			tapes = append(tapes, index[key])
		}
	}
	return func(r *run) (any, error) {
		params, err := r.replayParams()
		if err != nil {
			return nil, err
		}
		found := index[ParamsKey(params)]
		if found == nil {
			if found, err = nearest(r.params.name, tapes, params); err != nil {
				return nil, err
			}
		}
		return nil, found.play(r)
	}
}

// checkTake reports a result that a client, or the route's own schema, would refuse.
func (b *block) checkTake(decl *config.Recorded, t take) {
	if decl.Result == nil {
		return
	}
	if err := protocol.CheckResult(b.route.Kind.Request(), t.result.Fields); err != nil {
		// A real server may have answered so, and its recording has to load.
		b.report(node.Problem{Pos: decl.Result.Pos, Warning: b.cfg.Recording > 0, Message: err.Error(), Hint: "under replay, result is the protocol's result in full"})
	}
	if _, err := b.route.checkPassed(t.result); err != nil {
		b.errorf(decl.Result.Pos, "%s", bareMessage(err, decl.Result.Pos))
	}
}

func takeOf(decl *config.Recorded) take {
	t := take{until: decl.Times}
	for _, notice := range decl.Notify {
		params, meta := splitMeta(notice.Params)
		t.notices = append(t.notices, protocol.Message{Method: notice.Method.Text, Params: params, Meta: meta})
	}
	if e := decl.Error; e != nil {
		t.problem = &protocol.Error{Code: e.Code, Message: e.Message.Text, Data: e.Data.JSON()}
	} else {
		t.result.Fields, t.result.Meta = splitMeta(decl.Result)
		t.result.Fields = t.result.Fields.Without("resultType")
	}
	return t
}

func splitMeta(n *node.Node) (fields, meta protocol.Object) {
	whole, _ := protocol.ParseObject(n.JSON()) // the loader has made sure of a map, or of nothing
	return protocol.SplitMeta(whole)
}

// replayParams gives what the client sent, with no defaults filled in.
func (r *run) replayParams() (map[string]any, error) {
	sent := input{fields: r.params.fields, raw: r.params.raw}
	if r.route.pattern != nil {
		sent.value = map[string]any{"uri": r.params.name}
	}
	err := sent.decode()
	if sent.value == nil {
		sent.value = map[string]any{}
	}
	return sent.value, err
}

// play ends the route with the answer whose turn it is.
func (t *tape) play(r *run) error {
	turn := 0
	if len(t.takes) > 1 {
		// An edit changes the route's hash, and so starts its sequences again.
		name := "replay/" + digest([]byte(r.route.Kind), []byte(r.route.Name), []byte(r.route.hash), []byte(t.key))
		count, err := r.state().incr(r.ctx, name, 0)
		if err != nil {
			return r.stateFailed(name, err)
		}
		turn, _ = slices.BinarySearchFunc(t.takes[:len(t.takes)-1], count, func(t take, count int) int { return cmp.Compare(t.until, count) })
	}
	now := &t.takes[turn]
	for _, notice := range now.notices {
		if err := r.notify(notice.Method, notice.Params, notice.Meta); err != nil {
			return err
		}
	}
	if now.problem != nil {
		return &failure{public: now.problem, deliberate: true}
	}
	return &answer{whole: &now.result}
}

// checkRecording refuses a file from a later release, whose keys may mean something else.
func (c *compiler) checkRecording() {
	if format := c.cfg.Recording; format > config.RecordingFormat {
		c.hint(c.cfg.At("recording"), fmt.Sprintf("this recording has format %d, and this release reads up to %d", format, config.RecordingFormat), "upgrade mcpproxy")
	}
}
