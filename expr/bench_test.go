package expr

import (
	"testing"

	exprlang "github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
)

const (
	search       = `map(0..params.limit - 1, params.query + "-" + string(#))`
	searchParams = `{"query":"mcp","limit":10}`
)

func BenchmarkEval(b *testing.B) {
	for name, text := range map[string]string{
		"search": "${{ " + search + " }}", "path": "${{ params.query }}", "text": "/a/${{ params.query }}/b",
	} {
		b.Run(name, func(b *testing.B) {
			template, s := mustParse(b, text), testScope(b, searchParams)
			for b.Loop() {
				must(template.Eval(s))
			}
		})
	}
}

func BenchmarkPlainExprSearch(b *testing.B) {
	env := map[string]any{"params": testScope(b, searchParams).Get("params")}
	program := must(exprlang.Compile(search, exprlang.Env(env)))
	var machine vm.VM
	for b.Loop() {
		must(machine.Run(program, env))
	}
}

func BenchmarkParseSearch(b *testing.B) {
	env := testEnv()
	for b.Loop() {
		must(Parse("${{ "+search+" }}", env))
	}
}
