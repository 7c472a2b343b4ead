package expr

import (
	"math"
	"reflect"
	"regexp"

	"github.com/expr-lang/expr/ast"
)

// fastFunc is the function types that the VM calls without reflection. They report errors with raise.
type fastFunc interface {
	func(any) any | func(any, any) any | func(any, any) bool | func(...any) any
}

func invoke[F fastFunc](fn F, args ...ast.Node) ast.Node {
	callee := &ast.ConstantNode{Value: fn}
	callee.SetType(reflect.TypeFor[F]())
	return noDeref(&ast.CallNode{Callee: callee, Arguments: args})
}

// noDeref skips the reflective dereference that expr applies to operands of unknown type.
func noDeref(node ast.Node) ast.Node {
	node.SetType(reflect.TypeFor[absent]())
	return node
}

func constantNode(v any) ast.Node { return noDeref(&ast.ConstantNode{Value: v}) }

// scopeNode evaluates to the *Scope.
func scopeNode() ast.Node { return &ast.IdentifierNode{Value: "$env"} }

// metered charges the scope for the value that node allocates.
func metered(node ast.Node) ast.Node { return invoke(chargeValue, node, scopeNode()) }

// rewrite gives the tree that is run in place of node. Every value that it handles is a JSON value, a time,
// a duration or a zone, so the result needs no conversion unless compiler.hasTimes is set.
func (c *compiler) rewrite(node ast.Node) ast.Node {
	if call, ok := node.(*ast.BuiltinNode); ok && call.Name == "get" && len(call.Arguments) == 2 {
		c.checkKey(call.Arguments[0], call.Arguments[1])
	}
	c.nodes++
	if c.nodes > maxNodes {
		return c.fail(node, "the expression is too large; split it with let steps")
	}
	if c.err != nil {
		return &ast.NilNode{}
	}
	if ref, ok := c.reference(node, false); ok {
		return ref.node()
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return constantNode(nil)
	case *ast.IntegerNode:
		return constantNode(n.Value)
	case *ast.FloatNode:
		return constantNode(n.Value)
	case *ast.BoolNode:
		return constantNode(n.Value)
	case *ast.StringNode:
		return constantNode(n.Value)
	case *ast.BytesNode:
		return constantNode(n.Value)
	case *ast.IdentifierNode:
		return local(n.Value)
	case *ast.PointerNode:
		return noDeref(&ast.PointerNode{Name: n.Name})
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ChainNode:
		return c.rewrite(n.Node)
	case *ast.MemberNode:
		return invoke(lookupOrNil, c.rewrite(n.Node), c.rewrite(n.Property))
	case *ast.SliceNode:
		return invoke(chargeText, invoke(sliceValue, c.rewrite(n.Node), invoke(newBounds, c.rewriteOr(n.From, 0), c.rewriteOr(n.To, math.MaxInt))), scopeNode())
	case *ast.CallNode:
		return c.call(n)
	case *ast.BuiltinNode:
		return c.builtin(n)
	case *ast.PredicateNode:
		return c.rewrite(n.Node)
	case *ast.ConditionalNode:
		return noDeref(&ast.ConditionalNode{Cond: c.rewrite(n.Cond), Exp1: c.rewrite(n.Exp1), Exp2: c.rewrite(n.Exp2)})
	case *ast.VariableDeclaratorNode:
		value := c.rewrite(n.Value)
		c.locals = append(c.locals, n.Name)
		body := c.rewrite(n.Expr)
		c.locals = c.locals[:len(c.locals)-1]
		return let(n.Name, value, body)
	case *ast.SequenceNode:
		return &ast.SequenceNode{Nodes: c.rewriteAll(n.Nodes)}
	case *ast.ArrayNode:
		return metered(&ast.ArrayNode{Nodes: c.rewriteAll(n.Nodes)})
	case *ast.MapNode:
		return metered(&ast.MapNode{Pairs: c.rewriteAll(n.Pairs)})
	case *ast.PairNode:
		if literal, ok := n.Key.(*ast.StringNode); ok {
			c.t.mapKeys = append(c.t.mapKeys, literal.Value)
		}
		key := c.rewrite(n.Key)
		if !isText(n.Key) {
			key = invoke(func(v any) any { return keyText(v) }, key)
		}
		return &ast.PairNode{Key: key, Value: c.rewrite(n.Value)}
	}
	return c.fail(node, "this kind of expression is not supported")
}

func (c *compiler) rewriteAll(nodes []ast.Node) []ast.Node { return mapItems(nodes, c.rewrite) }

func (c *compiler) rewriteOr(node ast.Node, fallback any) ast.Node {
	if node == nil {
		return constantNode(fallback)
	}
	return c.rewrite(node)
}

// The prefix keeps a user's let from hiding $env.
func local(name string) ast.Node { return noDeref(&ast.IdentifierNode{Value: "let " + name}) }

func let(name string, value, body ast.Node) ast.Node {
	return noDeref(&ast.VariableDeclaratorNode{Name: "let " + name, Value: value, Expr: body})
}

func (r *reference) node() ast.Node {
	if r.name == "" {
		return constantNode(orNil(r.value))
	}
	return invoke(func(s any) any { return orNil(r.load(s.(*Scope))) }, scopeNode())
}

func (c *compiler) unary(n *ast.UnaryNode) ast.Node {
	operand := c.rewrite(n.Node)
	switch n.Operator {
	case "-":
		return invoke(negate, operand)
	case "+":
		return operand
	}
	return noDeref(&ast.UnaryNode{Operator: n.Operator, Node: operand})
}

func native(operator string, left, right ast.Node) ast.Node {
	return noDeref(&ast.BinaryNode{Operator: operator, Left: left, Right: right})
}

func (c *compiler) binary(n *ast.BinaryNode) ast.Node {
	switch n.Operator {
	case "??":
		return native("??", c.optional(n.Left), c.rewrite(n.Right))
	case "..":
		return metered(invoke(toJSONValue, c.rangeNode(n)))
	case "+":
		if isText(n) {
			return metered(c.concatenation(n))
		}
		// expr's own + joins text, since it checks the memory budget first.
		a, b := local("+a"), local("+b")
		return let("+a", c.rewrite(n.Left), let("+b", c.rewrite(n.Right), &ast.ConditionalNode{
			Cond: invoke(bothText, a, b), Exp1: metered(native("+", a, b)), Exp2: invoke(add, a, b),
		}))
	case "in":
		c.checkKey(n.Right, n.Left)
		if r, ok := asRange(n.Right); ok {
			return invoke(inRange, c.rewrite(n.Left), invoke(newBounds, c.rewrite(r.Left), c.rewrite(r.Right)))
		}
	case "matches":
		return invoke(matches, scopeNode(), c.rewrite(n.Left), c.pattern(n.Right))
	}
	left, right := c.rewrite(n.Left), c.rewrite(n.Right)
	if fn, ok := arithmetic[n.Operator]; ok {
		return invoke(fn, left, right)
	}
	if fn, ok := comparisons[n.Operator]; ok {
		return invoke(fn, left, right)
	}
	return native(n.Operator, left, right)
}

// pattern rewrites the right side of matches, and compiles it if it is a literal.
func (c *compiler) pattern(node ast.Node) ast.Node {
	literal, ok := node.(*ast.StringNode)
	if !ok {
		return c.rewrite(node)
	}
	re, err := regexp.Compile(literal.Value)
	if err != nil {
		return c.fail(literal, "%v", err)
	}
	return constantNode(re)
}

// optional rewrites the left side of ??, where an unset variable is no error.
func (c *compiler) optional(node ast.Node) ast.Node {
	if n, ok := node.(*ast.BinaryNode); ok && n.Operator == "??" {
		return native("??", c.optional(n.Left), c.optional(n.Right))
	}
	if ref, ok := c.reference(node, true); ok {
		return ref.node()
	}
	return c.rewrite(node)
}

func asRange(node ast.Node) (*ast.BinaryNode, bool) {
	n, ok := node.(*ast.BinaryNode)
	return n, ok && n.Operator == ".."
}

// rangeNode evaluates to a range as []int, which the VM can loop over.
func (c *compiler) rangeNode(n *ast.BinaryNode) ast.Node {
	return invoke(integers, c.rewrite(n.Left), c.rewrite(n.Right))
}

// isText reports whether node gives text whenever it gives anything.
func isText(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.StringNode:
		return true
	case *ast.BuiltinNode:
		return n.Name == "string"
	case *ast.BinaryNode:
		return n.Operator == "+" && (isText(n.Right) || isText(n.Left))
	}
	return false
}

// concatenation leaves a chain of + on text to the VM, so that the caller meters only its result.
func (c *compiler) concatenation(node ast.Node) ast.Node {
	if n, ok := node.(*ast.BinaryNode); ok && isText(n) {
		return native("+", c.concatenation(n.Left), c.concatenation(n.Right))
	}
	if n, ok := node.(*ast.BuiltinNode); ok && n.Name == "string" && len(n.Arguments) == 1 {
		return invoke(chargedText, c.rewrite(n.Arguments[0]), scopeNode())
	}
	return c.rewrite(node)
}
