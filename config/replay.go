package config

import (
	"slices"

	"mcpproxy/config/node"
)

// RecordingFormat is the format of the recordings that this release writes. It reads this one and all before it.
const RecordingFormat = 1

// Recorded is one call that a replay can answer. Nothing in it is evaluated.
type Recorded struct {
	Origin
	Params *node.Node        `key:"params" is:"literal" doc:"The params or arguments that it answers, with keys in any order; for a resource template, {uri: URI}. Default: none."`
	When   *node.Node        `key:"when" is:"literal" doc:"In place of params: it answers params that contain these. A map may have more keys; a list must match in length and order."`
	Masked bool              `key:"masked" doc:"A secret was taken out of params, so *** in them matches any text."`
	Notify []*RecordedNotice `key:"notify" doc:"The notifications that come before the answer."`
	Result *node.Node        `key:"result" is:"literal" doc:"The protocol's result, written out in full."`
	Error  *RecordedError    `key:"error" doc:"A JSON-RPC error, in place of result."`
	Times  int               `key:"times" positive:"true" default:"1" doc:"How many calls it answers before the next entry with equal params takes over."`

	Order     int              `key:"order" positive:"true" doc:"Its place among the calls of the whole file, by which after and only_after name it."`
	After     []*RecordedWrite `key:"after" doc:"It takes over as soon as one of these writes has been replayed, or else in its turn."`
	OnlyAfter []*RecordedWrite `key:"only_after" doc:"It takes over whenever one of these writes is replayed, and never before."`
}

// Writes gives those that the entry follows.
func (r *Recorded) Writes() []*RecordedWrite { return slices.Concat(r.After, r.OnlyAfter) }

// RecordedWrite names a call that changed the answer to another.
type RecordedWrite struct {
	Origin
	Order int `key:"order" short:"true" required:"true" positive:"true" doc:"The order of an entry in the same file."`
	Call  int `key:"call" positive:"true" default:"1" doc:"Which of that entry's calls, if it has several times."`
}

// The values of replay_fallback that answer a call.
const (
	FallbackNearest = "nearest"
	FallbackExample = "example"
)

// RecordedNotice is a notification within a recorded call.
type RecordedNotice struct {
	Origin
	Method *node.Node `key:"method" is:"literal" required:"true" doc:"The notification's name."`
	Params *node.Node `key:"params" is:"literal" doc:"Its params."`
}

// RecordedError is a JSON-RPC error as a client got it.
type RecordedError struct {
	Origin
	Code    int        `key:"code" required:"true" doc:"Any code, the protocol's own included."`
	Message *node.Node `key:"message" is:"literal" required:"true" doc:"What went wrong."`
	Data    *node.Node `key:"data" is:"literal" doc:"Details for the caller."`
}

func (r *Recorded) check(c *checker) {
	const hint = "a recorded call ends in result or in error"
	if c.atMostOne(hint, "result", "error") == 0 && !c.hasUnknown {
		c.missing("an answer", hint)
	}
	c.atMostOne("params must equal the call's, and when need only be contained in them", "params", "when")
	c.atMostOne("with only_after, nothing else lets it answer", "after", "only_after")
	if r.OnlyAfter != nil && len(r.OnlyAfter) == 0 {
		c.invalid("only_after", "remove it, and the entry answers in its turn", "must name a write")
	}
	c.literal("params", r.Params, node.Object)
	c.literal("when", r.When, node.Object)
	c.literal("result", r.Result, node.Object)
}

func (n *RecordedNotice) check(c *checker) {
	c.literal("method", n.Method, node.String)
	if n.Method != nil && n.Method.Kind == node.String && n.Method.Text == "" {
		c.invalid("method", "", "must not be empty")
	}
	c.literal("params", n.Params, node.Object)
}

func (e *RecordedError) check(c *checker) { c.literal("message", e.Message, node.String) }

func (c *checker) literal(key string, n *node.Node, want node.Kind) {
	if n != nil && n.Kind != want {
		c.invalid(key, "", "must be %s, not %s", want, describe(n))
	}
}
