package config

import (
	"time"

	"mcpproxy/config/node"
)

// StateStep reads or changes stored values. It has exactly one of the fields before Value.
type StateStep struct {
	Origin
	Get    *node.Node    `key:"get" is:"template" doc:"Gives the value of this key, or nil."`
	Set    *node.Node    `key:"set" is:"template" doc:"Stores value under this key, and gives it."`
	Delete *node.Node    `key:"delete" is:"template" doc:"Removes this key."`
	Incr   *node.Node    `key:"incr" is:"template" doc:"Adds one to this key, and gives the new value."`
	List   *node.Node    `key:"list" is:"template" doc:"Gives {key, value} for each key with this prefix, sorted."`
	Wait   *node.Node    `key:"wait" is:"template" doc:"Gives the value of this key as soon as it has one. The wait counts toward the timeout."`
	Reset  bool          `key:"reset" doc:"Goes back to the starting values."`
	Value  *node.Node    `key:"value" is:"template" doc:"With set: what to store."`
	TTL    time.Duration `key:"ttl" doc:"With set, or with incr on a new key: how long it is kept. Default: for ever."`
	Shared bool          `key:"shared" doc:"Use the state that all callers share, and not the caller's own."`
}

func (s *StateStep) check(c *checker) {
	const hint = "a state step does one of get, set, delete, incr, list, wait and reset"
	switch {
	case c.atMostOne(hint, "get", "set", "delete", "incr", "list", "wait", "reset") == 0 && !c.hasUnknown:
		c.missing("an operation", hint)
	case s.Set != nil && s.Value == nil:
		c.missing("value", "for example {set: total, value: 3}")
	case s.Set == nil && s.Value != nil:
		c.invalid("value", "", "goes only with set")
	case s.Set == nil && s.Incr == nil && c.given("ttl"):
		c.invalid("ttl", "", "goes only with set or incr")
	case c.given("reset") && !s.Reset:
		c.invalid("reset", "to reset only sometimes, give the step an if", "must be true")
	}
}
