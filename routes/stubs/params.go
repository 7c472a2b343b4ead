package stubs

import (
	"cmp"
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/replay"
)

// checkSteps bounds the work of checking one stub's params.
const checkSteps = 1_000_000

// params reports a when or params that no call fits, since the route would refuse such a call before any stub.
func (c *checker) params(stub *config.Stub, target *Target) {
	wanted := cmp.Or(stub.When, stub.Params)
	switch {
	case wanted == nil:
	case target.Kind == protocol.Resource:
		for _, f := range wanted.Fields {
			if f.Key != "uri" {
				c.Unknown(f.Pos, "param", f.Key, nil, `a resource's params are {"uri": …}`)
			}
		}
	case target.Params != nil:
		p := paramsChecker{Reporter: &c.Reporter, walker: schema.Walker{Steps: checkSteps}, kind: target.Kind}
		rules, chosen := target.Params.Root().Conjuncts(), *wanted
		chosen.Fields = slices.DeleteFunc(slices.Clone(wanted.Fields), func(f node.Field) bool { return slices.Contains(target.Fixed, f.Key) })
		p.fields("", &chosen, rules)
		if stub.Params == nil {
			return
		}
		sent, _ := wanted.Value().(map[string]any)
		sent = replay.WithDefaults(sent, target.Params)
		for _, name := range schema.RequiredNames(rules) {
			if _, has := sent[name]; !has && !slices.Contains(target.Fixed, name) {
				c.Hint(wanted.Pos, "no call fits, since "+name+" is required", `add it, or write "when" to fit calls that have more params`)
			}
		}
	}
}

// paramsChecker holds a part of a call's params to their schema. What the part leaves out is no mistake.
type paramsChecker struct {
	*node.Reporter
	walker schema.Walker
	kind   protocol.Kind
}

func (p *paramsChecker) fields(path string, n *node.Node, rules []*schema.Node) {
	for _, f := range n.Fields {
		inner, own := schema.JoinPath(path, schema.FieldPath(f.Key)), p.walker.FieldSchemas(rules, f.Key)
		switch {
		case slices.ContainsFunc(own, (*schema.Node).RefusesAll):
			p.Unknown(f.Pos, "param", f.Key, schema.PropertyNames(rules), "the route refuses a call that has it")
		case p.kind == protocol.Prompt: // its arguments are matched as the text that was sent
		case p.kind == protocol.Tool && f.Value.Kind == node.Null: // a tool takes null for an argument that is left out
		default:
			p.value(inner, f.Value, own)
		}
	}
}

func (p *paramsChecker) value(path string, n *node.Node, own []*schema.Node) {
	var rules []*schema.Node
	for _, rule := range own {
		rules = append(rules, rule.Conjuncts()...)
	}
	admits := func(t schema.Types) bool {
		return !slices.ContainsFunc(own, func(rule *schema.Node) bool { return rule.Admits&t == 0 })
	}
	switch {
	case n.Kind == node.Object && admits(schema.ObjectType):
		p.fields(path, n, rules)
	case n.Kind == node.List && admits(schema.ArrayType):
		for i, item := range n.Items {
			p.value(fmt.Sprintf("%s[%d]", path, i), item, schema.ItemSchemas(rules, i))
		}
	default:
		for _, rule := range own {
			if violations := p.walker.Check(rule, n.Value()); violations != nil && p.walker.Stopped == "" {
				p.Errorf(n.Pos, "no call fits, since the route refuses this %s: %s", path, schema.Summary(violations))
				return
			}
		}
	}
}
