package expr

import (
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// Membership is a condition's test of whether a list holds a text that is known at load, as in "admin" in caller.scopes.
type Membership struct {
	// List is the run-time name and the fields that lead to the list.
	List []string
	Item string
	// Helps means that having the item can make the condition true, and Harms that it can make it false.
	Helps, Harms bool
}

// Memberships gives the tests of that kind in a template that Condition made, in the order in which they are written.
func (t *Template) Memberships() []Membership { return t.memberships }

// polarity says whether a part's being true can make the whole condition true (helps) or false (harms).
type polarity struct{ helps, harms bool }

func (p polarity) negated() polarity { return polarity{p.harms, p.helps} }

// membershipFinder walks a condition as it was written.
type membershipFinder struct {
	env *Env
	// bound has the value of each name that a let binds.
	bound map[string]ast.Node
	// element is the list whose items # stands for, or nil.
	element ast.Node
	found   []Membership
}

// memberships reads a condition that has compiled.
func memberships(source string, env *Env) []Membership {
	tree, _ := parser.Parse(source) // it has parsed before, but compiling changed that tree
	f := &membershipFinder{env: env, bound: map[string]ast.Node{}}
	f.visit(tree.Node, polarity{helps: true})
	return f.found
}

func (f *membershipFinder) visit(node ast.Node, p polarity) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if value := f.bound[n.Value]; value != nil {
			// A let can't read itself, and each name is followed once so that the walk stays short.
			delete(f.bound, n.Value)
			f.visit(value, p)
		}
	case *ast.VariableDeclaratorNode:
		f.bound[n.Name] = n.Value
		f.visit(n.Expr, p)
	case *ast.UnaryNode:
		f.visit(n.Node, p.negated())
	case *ast.BinaryNode:
		f.binary(n, p)
	case *ast.ConditionalNode:
		switch {
		case isBool(n.Exp1, true) || isBool(n.Exp2, false):
			f.visit(n.Cond, p)
		case isBool(n.Exp1, false) || isBool(n.Exp2, true):
			f.visit(n.Cond, p.negated())
		default:
			f.visit(n.Cond, polarity{true, true})
		}
		f.visit(n.Exp1, p)
		f.visit(n.Exp2, p)
	case *ast.BuiltinNode:
		if len(n.Arguments) != 2 || !slices.Contains([]string{"any", "all", "one", "none"}, n.Name) {
			return
		}
		if n.Name == "none" {
			p = p.negated()
		}
		outer := f.element
		f.element = n.Arguments[0]
		f.visit(n.Arguments[1], p)
		f.element = outer
	case *ast.PredicateNode:
		f.visit(n.Node, p)
	}
}

func (f *membershipFinder) binary(n *ast.BinaryNode, p polarity) {
	switch n.Operator {
	case "&&", "and", "||", "or":
		f.visit(n.Left, p)
		f.visit(n.Right, p)
	case "in":
		// Either "a" in list, or # in ["a", "b"] in a loop over the list.
		f.record(n.Right, n.Left, p)
		f.record(n.Left, n.Right, p)
	case "==", "!=":
		if n.Operator == "!=" {
			p = p.negated()
		}
		for _, sides := range [][2]ast.Node{{n.Left, n.Right}, {n.Right, n.Left}} {
			switch _, isItem := sides[0].(*ast.PointerNode); {
			case isBool(sides[1], true):
				f.visit(sides[0], p)
			case isBool(sides[1], false):
				f.visit(sides[0], p.negated())
			case isItem:
				f.record(sides[0], sides[1], p)
			}
		}
	}
}

func isBool(node ast.Node, want bool) bool {
	literal, ok := node.(*ast.BoolNode)
	return ok && literal.Value == want
}

// record adds a membership for each of the texts, if list is a path from a run-time name.
func (f *membershipFinder) record(list, texts ast.Node, p polarity) {
	if ref, ok := f.reference(list); ok && ref.name != "" {
		for _, item := range f.texts(texts) {
			f.found = append(f.found, Membership{List: ref.literalPath(), Item: item, Helps: p.helps, Harms: p.harms})
		}
	}
}

// resolve gives what a name of a let stands for, and for # the list that it is from.
func (f *membershipFinder) resolve(node ast.Node) ast.Node {
	if _, isItem := node.(*ast.PointerNode); isItem && f.element != nil {
		node = f.element
	}
	if name, ok := node.(*ast.IdentifierNode); ok && f.bound[name.Value] != nil {
		return f.bound[name.Value]
	}
	return node
}

func (f *membershipFinder) reference(node ast.Node) (*reference, bool) {
	return (&compiler{env: f.env, t: &Template{}}).reference(f.resolve(node), true)
}

// texts gives the text, or the list of texts, that a node is known to be at load.
func (f *membershipFinder) texts(node ast.Node) (texts []string) {
	nodes := []ast.Node{node}
	if list, ok := f.resolve(node).(*ast.ArrayNode); ok {
		nodes = list.Nodes
	}
	for _, node := range nodes {
		var value any
		if literal, ok := f.resolve(node).(*ast.StringNode); ok {
			value = literal.Value
		} else if ref, ok := f.reference(node); ok {
			value = ref.value
		}
		for _, item := range listOf(value) {
			if text, ok := item.(string); ok {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
