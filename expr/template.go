package expr

import (
	"errors"

	"mcpproxy/internal/protocol"
)

type Template struct{}
type UnsafeValueError struct{}

func (*UnsafeValueError) Error() string { return "" }

var errTodo = errors.New("templates are not built yet")

func Parse(text string, env *Env) (*Template, error)     { return nil, errTodo }
func Condition(text string, env *Env) (*Template, error) { return nil, errTodo }
func Constant(v any) *Template                           { return nil }
func Object(keys []string, values []*Template) *Template { return nil }
func List(items []*Template) *Template                   { return nil }
func Text(v any) (string, error)                         { return "", errTodo }
func (t *Template) Eval(s *Scope) (any, error)           { return nil, errTodo }
func (t *Template) Lookup(s *Scope) (any, bool, error)   { return nil, false, errTodo }
func (t *Template) Test(s *Scope) (bool, error)          { return false, errTodo }
func (t *Template) Text(s *Scope) (string, error)        { return "", errTodo }
func (t *Template) URLPath(s *Scope) (string, error)     { return "", errTodo }
func (t *Template) Const() (any, bool)                   { return nil, false }
func (t *Template) Order() *protocol.Order               { return nil }
func (t *Template) Path() ([]string, bool)               { return nil, false }
func (t *Template) Reads() [][]string                    { return nil }
func (t *Template) Files() []string                      { return nil }
