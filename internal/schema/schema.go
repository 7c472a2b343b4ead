// Package schema compiles the schemas of a config and checks values against them.
package schema

import "mcpproxy/internal/protocol"

// Source is a schema as its author wrote it.
type Source struct {
	Name string
	JSON protocol.Raw
	// Dir is where a relative $ref to a file starts from.
	Dir string
}

// Options is what a Set needs from the config.
type Options struct {
	Named    []Source
	ReadFile func(path string) ([]byte, error)
	Nearest  func(name string, choices []string) string
}

// Problem is a mistake in a schema.
type Problem struct {
	Schema        string
	Path          []string
	OnKey         bool
	Message, Hint string
}

// Violation is one way in which a value breaks a schema.
type Violation struct{ Path, Message string }

// Field is a property that a schema names.
type Field struct {
	Name, Description, Type string
	Required                bool
	Fields                  []Field
	Closed                  bool
}

// Set holds the named schemas.
type Set struct{}

// Schema is a compiled schema.
type Schema struct{}

func NewSet(Options) (*Set, []Problem)                 { panic("unimplemented") }
func (*Set) Compile(src Source) (*Schema, []Problem)   { panic("unimplemented") }
func CompileForeign(raw protocol.Raw) (*Schema, error) { panic("unimplemented") }
func Summary(vs []Violation) string                    { panic("unimplemented") }
func (*Schema) CheckParams(v any) (any, []Violation)   { panic("unimplemented") }
func (*Schema) CheckResult(v any) (any, []Violation)   { panic("unimplemented") }
func (*Schema) Validate(v any) []Violation             { panic("unimplemented") }
func (*Schema) HasDefaults() bool                      { panic("unimplemented") }
func (*Schema) Drops() bool                            { panic("unimplemented") }
func (*Schema) Published() protocol.Raw                { panic("unimplemented") }
func (*Schema) Wrapped() protocol.Raw                  { panic("unimplemented") }
func (*Schema) IsObject() bool                         { panic("unimplemented") }
func (*Schema) Fields() (fields []Field, closed bool)  { panic("unimplemented") }
