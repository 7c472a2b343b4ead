package expr

import (
	"strconv"

	"github.com/expr-lang/expr/ast"

	"mcpproxy/internal/protocol"
)

// Selection gives the parts of the run-time names that can affect the template's value or its error, as the fields of
// one object. Leaving out the rest changes nothing.
func (t *Template) Selection() *protocol.Selection { return t.selection }

// maxFirstItems is the longest start of a list whose items are selected one by one.
const maxFirstItems = 1000

// selector works from what is wanted of an expression's value down to what is wanted of its names.
// Whatever it has no rule for wants all of its operands.
type selector struct {
	env   *Env
	names *protocol.Selection
	// locals has what is wanted so far of the enclosing lets, and item of the innermost loop's #.
	locals []selectedLocal
	item   *protocol.Selection
}

type selectedLocal struct {
	name string
	want *protocol.Selection
}

// selectionOf reads an expression that has compiled.
func selectionOf(node ast.Node, env *Env) *protocol.Selection {
	s := selector{env: env}
	s.visit(node, protocol.SelectAll)
	return s.names
}

func (s *selector) visitWhole(nodes ...ast.Node) {
	for _, node := range nodes {
		s.visit(node, protocol.SelectAll)
	}
}

// visit takes a node that may be nil.
func (s *selector) visit(node ast.Node, want *protocol.Selection) {
	if want == nil {
		want = protocol.SelectType // it is evaluated all the same, and a null in its place could make that fail
	}
	switch n := node.(type) {
	case *ast.IdentifierNode:
		s.name(n.Value, want)
	case *ast.PointerNode:
		if n.Name == "" {
			s.item = s.item.Union(want)
		}
	case *ast.ChainNode:
		s.visit(n.Node, want)
	case *ast.PredicateNode:
		s.visit(n.Node, want)
	case *ast.MemberNode:
		s.member(n.Node, n.Property, want)
	case *ast.SliceNode:
		s.visit(n.Node, itemsBefore(n.To, want))
		s.visitWhole(n.From, n.To)
	case *ast.UnaryNode:
		s.visitWhole(n.Node)
	case *ast.BinaryNode:
		s.binary(n, want)
	case *ast.ConditionalNode:
		s.visitWhole(n.Cond)
		s.visit(n.Exp1, want)
		s.visit(n.Exp2, want)
	case *ast.VariableDeclaratorNode:
		last := len(s.locals)
		s.locals = append(s.locals, selectedLocal{name: n.Name})
		s.visit(n.Expr, want)
		want, s.locals = s.locals[last].want, s.locals[:last]
		s.visit(n.Value, want)
	case *ast.SequenceNode:
		s.visitWhole(n.Nodes...)
	case *ast.ArrayNode:
		for _, item := range n.Nodes {
			s.visit(item, want.AnyItem())
		}
	case *ast.MapNode:
		for _, pair := range n.Pairs {
			s.visitWhole(pair.(*ast.PairNode).Key)
			s.visit(pair.(*ast.PairNode).Value, want.AnyItem())
		}
	case *ast.CallNode:
		if method, ok := n.Callee.(*ast.MemberNode); ok {
			s.visitWhole(method.Node)
		}
		s.visitWhole(n.Arguments...)
	case *ast.BuiltinNode:
		s.builtin(n, want)
	}
}

func (s *selector) name(name string, want *protocol.Selection) {
	for i := len(s.locals) - 1; i >= 0; i-- {
		if local := &s.locals[i]; local.name == name {
			local.want = local.want.Union(want)
			return
		}
	}
	if _, ok := s.env.Names[name]; ok {
		s.names = s.names.Union(protocol.SelectField(name, want))
	}
}

func (s *selector) member(of, key ast.Node, want *protocol.Selection) {
	switch key := key.(type) {
	case *ast.StringNode:
		s.visit(of, protocol.SelectField(key.Value, want))
	case *ast.IntegerNode: // never negative, since a minus is an operator
		s.visit(of, protocol.SelectField(strconv.Itoa(key.Value), want))
	default:
		s.visit(of, protocol.SelectEach(want))
		s.visitWhole(key)
	}
}

func (s *selector) binary(n *ast.BinaryNode, want *protocol.Selection) {
	switch {
	case n.Operator == "??":
	case (n.Operator == "==" || n.Operator == "!=") && (isScalarLiteral(n.Left) || isScalarLiteral(n.Right)):
		want = protocol.SelectType
	default:
		want = protocol.SelectAll
	}
	s.visit(n.Left, want)
	s.visit(n.Right, want)
}

func isScalarLiteral(node ast.Node) bool {
	switch node.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.StringNode, *ast.IntegerNode, *ast.FloatNode:
		return true
	}
	return false
}

// itemsBefore gives what is wanted of a list, given what is wanted of a part of it that stops at end, which may be nil.
func itemsBefore(end ast.Node, want *protocol.Selection) *protocol.Selection {
	if count, ok := end.(*ast.IntegerNode); ok && count.Value <= maxFirstItems {
		return protocol.SelectFirst(count.Value, want.AnyItem())
	}
	return protocol.SelectEach(want.AnyItem())
}

func (s *selector) builtin(n *ast.BuiltinNode, want *protocol.Selection) {
	if len(n.Arguments) == 0 {
		return
	}
	first, rest := n.Arguments[0], n.Arguments[1:]
	switch n.Name {
	// With its keys an object is a map. expr's own functions know nothing of a protocol.Partial.
	case "len", "keys", "type":
		s.visit(first, protocol.SelectKeys)
	case "first":
		s.visit(first, protocol.SelectFirst(1, want).Union(protocol.SelectKeys))
	case "last":
		s.visit(first, protocol.SelectEach(want))
	case "get":
		s.member(first, rest[0], want)
	case "take":
		s.visit(first, itemsBefore(n.Arguments[len(rest)], want))
	case "reverse", "values", "concat":
		for _, list := range n.Arguments {
			s.visit(list, protocol.SelectEach(want.AnyItem()))
		}
		return
	case "map":
		rest = s.loop(first, rest, want.AnyItem(), nil)
	case "filter", "sortBy":
		rest = s.loop(first, rest, protocol.SelectAll, want.AnyItem())
	case "groupBy":
		rest = s.loop(first, rest, protocol.SelectAll, want.AnyItem().AnyItem())
	case "find", "findLast":
		rest = s.loop(first, rest, protocol.SelectAll, want)
	case "all", "any", "none", "one", "count", "sum", "findIndex", "findLastIndex":
		rest = s.loop(first, rest, protocol.SelectAll, nil)
	case "reduce": // whose #acc may be an item
		rest = s.loop(first, rest, protocol.SelectAll, protocol.SelectAll)
	default:
		s.visitWhole(first)
	}
	s.visitWhole(rest...)
}

// loop visits a list and the predicate that args start with, and gives the other args. OfBody is what is wanted of the
// predicate's value, and ofItems of the items that the function passes on.
func (s *selector) loop(list ast.Node, args []ast.Node, ofBody, ofItems *protocol.Selection) []ast.Node {
	var body ast.Node = &ast.PointerNode{}
	if len(args) > 0 {
		body, args = args[0], args[1:]
	}
	outer := s.item
	s.item = ofItems
	s.visit(body, ofBody)
	ofItems, s.item = s.item, outer
	s.visit(list, protocol.SelectEach(ofItems))
	return args
}
