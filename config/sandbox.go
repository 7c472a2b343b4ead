package config

import (
	"reflect"

	"mcpproxy/config/node"
)

// Sandbox is what a test puts in a sandbox through the admin API. Nothing in it is evaluated.
type Sandbox struct {
	Origin
	Stubs  []*Stub         `key:"stubs" doc:"Prepared answers. The first that fits a call answers it."`
	State  Map[*node.Node] `key:"state" is:"literal" doc:"Starting values, over those of the config."`
	Faults *Faults         `key:"faults" doc:"Slowness and failures to inject into each mocked route."`
}

// maxStubs is how many a sandbox may have. It is as many hit counts as the store can list.
const maxStubs = 10_000

func (s *Sandbox) check(c *checker) {
	if len(s.Stubs) > maxStubs {
		c.d.failf(c.At("stubs"), "split them between sandboxes, or serve them as a recording", "a sandbox may have %d stubs at most", maxStubs)
	}
}

// Stub is a replay entry that names its route, and that may also answer as a route's body does.
type Stub struct {
	Origin
	Route   string            `key:"route" required:"true" doc:"the name of a mocked route"`
	Kind    string            `key:"kind" enum:"tool,method,prompt,resource" doc:"Which route is meant, where two have that name."`
	When    *node.Node        `key:"when" is:"literal" doc:"It answers the calls whose params contain these. Default: every call."`
	Params  *node.Node        `key:"params" is:"literal" doc:"It answers the calls whose params equal these."`
	Notify  []*RecordedNotice `key:"notify" doc:"The notifications that come before the answer."`
	Respond *node.Node        `key:"respond" is:"literal" doc:"The answer, which the proxy puts in the protocol's form."`
	Fail    *FailStep         `key:"fail" doc:"An error, which a tool gives as an isError result."`
	Result  *node.Node        `key:"result" is:"literal" doc:"The protocol's result, written out in full."`
	Error   *RecordedError    `key:"error" doc:"A JSON-RPC error, also from a tool."`
	Times   int               `key:"times" positive:"true" doc:"How many calls it answers. Default: all."`

	// Broken is as in Route.
	Broken bool
}

func (s *Stub) check(c *checker) {
	const hint = "a stub has one of respond, fail, result and error"
	if c.atMostOne(hint, "respond", "fail", "result", "error") == 0 && !c.hasUnknown {
		c.missing("an answer", hint)
	}
	c.atMostOne("when matches params that contain it, and params those that equal it", "when", "params")
	c.literal("when", s.When, node.Object)
	c.literal("params", s.Params, node.Object)
	c.literal("result", s.Result, node.Object)
}

// DecodeSandbox reads a sandbox's text, which its problems call name. The sandbox is nil if the text can't be parsed.
func DecodeSandbox(name string, text []byte) (*Sandbox, node.Problems) {
	root, problems := node.Parse(name, text)
	if root == nil {
		return nil, problems
	}
	root.Walk(func(n *node.Node) { n.Final = true }) // so that ${{ is text
	sandbox, d := &Sandbox{}, &decoder{problems: problems, isJSON: true}
	d.decodeAt("", root.Pos, reflect.ValueOf(sandbox).Elem(), root, shapes{}.of(reflect.TypeFor[Sandbox]()), &key{})
	return sandbox, d.problems
}
