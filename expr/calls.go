package expr

import (
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
)

func calleeName(call *ast.CallNode) string {
	if identifier, ok := call.Callee.(*ast.IdentifierNode); ok {
		return identifier.Value
	}
	return ""
}

// call rewrites a call of a method, or of a function that expr does not have.
func (c *compiler) call(n *ast.CallNode) ast.Node {
	if member, ok := n.Callee.(*ast.MemberNode); ok {
		call, _ := c.method(n, member)
		return invoke(toJSONValue, call)
	}
	name := calleeName(n)
	if _, ok := functions[name]; ok {
		return c.function(n, name, n.Arguments)
	}
	if why, hidden := c.env.Hidden[name]; hidden {
		return c.fail(n, "%s", why)
	}
	known := slices.AppendSeq(slices.Concat(builtin.Names, slices.Collect(maps.Keys(fileFunctions))), maps.Keys(functions))
	return c.fail(n, "unknown function %q%s", name, c.env.hint(name, known))
}

// method keeps Go's types along a chain of calls, as in now().Weekday().String(). optional says that the chain
// has a ?. in it. That is a conditional here, since expr's own leaves the skipped arguments on the VM's stack.
func (c *compiler) method(n *ast.CallNode, member *ast.MemberNode) (_ ast.Node, optional bool) {
	c.hasTimes = true
	var receiver ast.Node
	if inner, ok := member.Node.(*ast.CallNode); ok && calleeName(inner) == "" {
		receiver, optional = c.method(inner, inner.Callee.(*ast.MemberNode))
	} else {
		receiver = c.rewrite(member.Node)
	}
	name := constantNode(member.Property.(*ast.StringNode).Value)
	callee := &ast.MemberNode{Node: invoke(hasMethods, local("?."), name), Property: name, Method: true}
	var call ast.Node = &ast.CallNode{Callee: callee, Arguments: c.numeric(n.Arguments)}
	if optional = optional || member.Optional; optional {
		call = &ast.ConditionalNode{Cond: invoke(equal, constantNode(nil), local("?.")), Exp1: constantNode(nil), Exp2: call}
	}
	return let("?.", receiver, call), optional
}

// numeric rewrites the arguments of a function that knows nothing of protocol.Number.
func (c *compiler) numeric(args []ast.Node) []ast.Node {
	return mapItems(args, func(arg ast.Node) ast.Node { return invoke(number, c.rewrite(arg)) })
}

func (c *compiler) function(at ast.Node, name string, args []ast.Node) ast.Node {
	f := functions[name]
	if len(args) != f.arity && f.arity != variadic {
		return c.fail(at, "%s() takes %d argument(s), not %d", name, f.arity, len(args))
	}
	if name == "example" {
		c.t.reads = append(c.t.reads, []string{"example()"})
	}
	if name == "fake" {
		if kind, literal := args[0].(*ast.StringNode); literal && fakes[kind.Value] == nil {
			return c.fail(kind, "%v", unknownFake(kind.Value))
		}
	}
	c.dynamic = c.dynamic || f.impure
	var node ast.Node
	if f.unary != nil {
		arg := c.rewrite(args[0])
		if f.writes {
			arg = invoke(chargeWriting, arg, scopeNode())
		}
		node = invoke(f.unary, arg)
	} else {
		node = invoke(func(args ...any) any { return f.call(args[0].(*Scope), args[1:]) },
			append([]ast.Node{scopeNode()}, c.rewriteAll(args)...)...)
	}
	if f.selfCharged {
		return node
	}
	return metered(node)
}

// builtin rewrites a call of one of expr's functions.
func (c *compiler) builtin(n *ast.BuiltinNode) ast.Node {
	if _, ok := functions[n.Name]; ok {
		return c.function(n, n.Name, n.Arguments)
	}
	if builtin.Builtins[builtin.Index[n.Name]].Predicate {
		return c.loop(n)
	}
	args := c.numeric(n.Arguments)
	for i := range args {
		switch {
		case n.Name == "mean" || n.Name == "median":
			args[i] = invoke(numbers, args[i])
		case n.Name == "join" && i == 0:
			args[i] = invoke(texts, args[i])
		case i == 0 && (n.Name == "reverse" || n.Name == "take"):
			args[i] = invoke(needList, args[i])
		}
	}
	node := invoke(toJSONValue, &ast.BuiltinNode{Name: n.Name, Arguments: args})
	switch n.Name {
	case "now":
		c.dynamic, c.hasTimes = true, true
		node = invoke(clockTime, node, scopeNode())
	case "date", "duration", "timezone":
		c.hasTimes = true
	case "first", "last", "take", "len", "trim", "trimPrefix", "trimSuffix":
		// These allocate nothing.
	default:
		node = metered(node)
	}
	return node
}

// loop rewrites a function that takes a predicate, so that each iteration checks the scope's context.
func (c *compiler) loop(n *ast.BuiltinNode) ast.Node {
	var list ast.Node
	if r, ok := asRange(n.Arguments[0]); ok {
		list = c.rangeNode(r)
	} else {
		list = c.rewrite(n.Arguments[0])
	}
	list = invoke(beginLoop, list, scopeNode())
	var body ast.Node = &ast.PointerNode{}
	if len(n.Arguments) > 1 {
		body = c.rewrite(n.Arguments[1])
	}
	over := func(name string, body ast.Node, rest ...ast.Node) ast.Node {
		body = invoke(checkContext, body, scopeNode())
		return noDeref(&ast.BuiltinNode{Name: name, Arguments: append([]ast.Node{list, body}, rest...)})
	}
	keyed := func() ast.Node { return over("map", invoke(newKeyed, body, &ast.PointerNode{})) }
	rest := c.rewriteAll(n.Arguments[min(2, len(n.Arguments)):])
	switch n.Name {
	case "sum":
		return invoke(total, over("map", body))
	case "groupBy":
		return metered(invoke(group, keyed(), scopeNode()))
	case "sortBy":
		return metered(invoke(sortKeyed, keyed(), append(rest, constantNode("asc"))[0]))
	case "map", "filter":
		return metered(over(n.Name, body))
	}
	return over(n.Name, body, rest...)
}
