package config

import (
	"slices"
	"strings"
	"time"

	"mcpproxy/config/node"
)

// Rule is settings for all the routes that it matches.
type Rule struct {
	Origin
	Match     *Match        `key:"match" doc:"The routes that it is for. Default: all."`
	Except    *Match        `key:"except" doc:"Routes to leave out. Here upstream and http must hold for every request of a route."`
	Allow     *node.Node    `key:"allow" is:"condition" doc:"Who may use the routes and see them listed, on top of their own allow."`
	RateLimit *RateLimit    `key:"rate_limit" doc:"How often each caller may call each of the routes, on top of their own limit."`
	Timeout   time.Duration `key:"timeout" positive:"true" doc:"For the routes that set none."`
	Cache     time.Duration `key:"cache" positive:"true" doc:"For the read-only routes that set none."`
	Task      *Task         `key:"task" doc:"For the tools that set none, and have no cache."`
	Faults    *Faults       `key:"faults" doc:"Slowness and failures to inject: before mocked routes, and under serve --faults before live ones too."`
	SizeControls
	Hooks
	// Broken is as in Route.
	Broken bool
}

// Hooks is what a route, or a rule for it, puts around the body.
type Hooks struct {
	Fixed   Map[*node.Node] `key:"fixed" is:"template" doc:"Params that are pinned, and taken out of the published schema."`
	Confirm *node.Node      `key:"confirm" is:"template" doc:"Ask the user before the body runs: true, or a message."`
	Before  []*Step         `key:"before" doc:"Steps that run ahead of the cache and the body. They see params and route."`
	After   []*Step         `key:"after" doc:"Steps that run on success. They also see result, and may respond with another."`
}

// Match chooses routes. All its keys must hold, and a list stands for any of its items.
type Match struct {
	Origin
	Name      []string `key:"name" doc:"Patterns of the names or URIs of routes, or of the operations and tools that they call."`
	Kind      []string `key:"kind" enum:"method,tool,prompt,resource,notification,trigger" doc:"Kinds of route."`
	Upstream  []string `key:"upstream" own:"true" doc:"Patterns of the upstreams that a route may send a request to."`
	HTTP      []string `key:"http" doc:"The HTTP methods that such a request may have."`
	Tag       []string `key:"tag" doc:"Patterns of the tags of the OpenAPI operations that a route calls."`
	Extension []string `key:"extension" doc:"Patterns of the extensions that routes belong to."`
	ReadOnly  bool     `key:"read_only" doc:"Whether a route changes nothing: as its readOnlyHint says, or else as its steps show."`
}

func (*Rule) check(c *checker) {
	settings := slices.DeleteFunc(c.shape.keyNames(), func(key string) bool { return key == "match" || key == "except" })
	if !slices.ContainsFunc(settings, c.given) && !c.hasUnknown {
		c.missing("something to set", "add one of "+orList(settings)+`, in the same "- " item as match`)
	}
}

// check refuses what is left empty, which would choose all routes or none without saying so.
func (m *Match) check(c *checker) {
	if len(c.Node.Fields) == 0 {
		c.missing("something to go by", "add one of "+orList(c.shape.keyNames())+"; or remove it")
	}
	for _, f := range c.Node.Fields {
		if c.shape.key(f.Key) != nil && (!c.given(f.Key) || f.Value.Kind == node.List && len(f.Value.Items) == 0) {
			c.invalid(f.Key, "give it a value, or remove it", "is empty")
		}
	}
	for i, method := range m.HTTP {
		m.HTTP[i] = strings.ToUpper(method)
	}
}
