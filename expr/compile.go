package expr

import (
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	bytecode "github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
)

const (
	// maxNodes bounds an expression after rewriting, which repeats the shared operand of a ?: b.
	maxNodes = 20_000
	// foldTimeout bounds the work that one constant expression may do at load.
	foldTimeout = 2 * time.Second
)

// compiler turns one expression into a template. It rewrites expr's syntax tree into a new one, in which
// names are resolved and whatever expr would get wrong for JSON values calls a function of this package.
type compiler struct {
	env    *Env
	source string
	offset int
	t      *Template

	// locals are the names bound by the enclosing lets.
	locals []string
	nodes  int
	// dynamic is set if the value can differ between runs.
	dynamic bool
	// hasTimes is set if the value can hold a time, duration or zone, which are not JSON.
	hasTimes bool
	err      *Error
}

// compile builds the expression source, which starts at offset in the author's text.
func compile(source string, offset int, env *Env, condition bool) (part, error) {
	if strings.TrimSpace(source) == "" {
		return part{}, errorAt(offset, "the expression is empty; write one, such as params.id")
	}
	// With no config, the parser takes name(...) for a function whatever names the user has bound.
	tree, err := parser.Parse(source)
	if err != nil {
		return part{}, syntaxError(err, source, offset)
	}
	t := &Template{source: oneLine(source)}
	c := &compiler{env: env, source: source, offset: offset, t: t}
	if shape := c.shapeOf(tree.Node); condition && shape != nil && shape.Like != nil {
		c.fail(tree.Node, notBoolean, typeName(shape.Like))
	}
	c.compileTree(tree, condition)
	if c.err == nil && !c.dynamic && !t.constant {
		c.foldConstant()
	}
	if _, isBoolean := t.value.(bool); condition && t.constant && !isBoolean {
		c.fail(tree.Node, notBoolean, typeName(t.value))
	}
	if c.err == nil {
		t.styled = c.styled(tree.Node)
	}
	if c.err != nil {
		return part{}, c.err
	}
	t.selection = selectionOf(tree.Node, env)
	if condition {
		t.memberships = memberships(source, env)
	}
	call, ok := tree.Node.(*ast.CallNode)
	return part{value: t, segments: ok && calleeName(call) == "segments", markup: ok && calleeName(call) == "toXML"}, nil
}

// compileTree sets how the template gets its value. An expression that is only a path needs no VM.
func (c *compiler) compileTree(tree *parser.Tree, condition bool) {
	switch ref, isPath := c.reference(tree.Node, false); {
	case !isPath:
		c.compileProgram(tree, condition)
	case ref.name == "":
		c.t.setConstant(ref.value)
	default:
		c.t.get = func(s *Scope) (any, error) { return ref.load(s), s.err }
		if literal := ref.literalPath(); len(literal) == 1+len(ref.steps) {
			c.t.path = literal
		}
	}
}

func (c *compiler) compileProgram(tree *parser.Tree, condition bool) {
	var root ast.Node
	if member, ok := unchain(tree.Node).(*ast.MemberNode); ok {
		root = invoke(lookup, c.rewrite(member.Node), c.rewrite(member.Property))
	} else {
		root = c.rewrite(tree.Node)
	}
	if c.err != nil {
		return
	}
	// The checker sees the author's tree with every name untyped, so it refuses only what can never work.
	config := &conf.Config{ShortCircuit: true, Optimize: true}
	ast.Walk(&tree.Node, typeEraser{})
	kind, err := checker.Check(tree, config)
	if err != nil {
		c.err = syntaxError(err, c.source, c.offset)
		return
	}
	if condition && kind != nil && kind.Kind() != reflect.Bool && kind.Kind() != reflect.Interface {
		c.fail(tree.Node, notBoolean, typeName(reflect.Zero(kind).Interface()))
		return
	}
	program, err := bytecode.Compile(&parser.Tree{Node: root}, config)
	if err != nil {
		c.err = syntaxError(err, c.source, c.offset)
		return
	}
	t, hasTimes := c.t, c.hasTimes
	t.get = func(s *Scope) (any, error) {
		v, err := s.run(program)
		if err == nil && hasTimes {
			v, _ = timesToText(v)
		}
		return v, t.withSource(err)
	}
}

// typeEraser hides from expr's checker the types that it would be wrong about: rounding gives an int here, and
// join takes any items.
type typeEraser struct{}

func (typeEraser) Visit(node *ast.Node) {
	untyped := func(args ...ast.Node) ast.Node {
		return &ast.CallNode{Callee: &ast.IdentifierNode{Value: "?"}, Arguments: args}
	}
	n, ok := (*node).(*ast.BuiltinNode)
	switch {
	case !ok:
	case n.Name == "round" || n.Name == "floor" || n.Name == "ceil":
		ast.Patch(node, untyped(n.Arguments...))
	case n.Name == "join" && len(n.Arguments) > 0:
		n.Arguments[0] = untyped(n.Arguments[0])
	}
}

func (c *compiler) foldConstant() {
	ctx, cancel := context.WithTimeout(context.Background(), foldTimeout)
	defer cancel()
	s := NewScope(ctx)
	defer s.Release()
	v, err := c.t.get(s)
	switch {
	case err == nil:
		c.t.setConstant(v)
	case ctx.Err() != nil:
		c.err = errorAt(c.offset, "this constant takes over %v to work out; loop over fewer items", foldTimeout)
	default:
		c.err = errorAt(c.offset, "%v", err)
	}
}

// fail keeps the first error, and gives a node with which rewriting can go on.
func (c *compiler) fail(at ast.Node, format string, args ...any) ast.Node {
	if c.err == nil {
		c.err = errorAt(c.offset+byteOffset(c.source, at.Location().From), format, args...)
	}
	return &ast.NilNode{}
}
