package schema

import (
	"errors"
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
)

// Source is a schema as its author wrote it.
type Source struct {
	// Name is its key under "schemas"; Compile ignores it.
	Name string
	JSON protocol.Raw
	// Dir is where a relative $ref to a file starts from.
	Dir string
}

// Options is what a Set needs from the config.
type Options struct {
	// Named are the schemas that "#/schemas/NAME" reaches.
	Named []Source
	// ReadFile gives a file as JSON, whatever it is written in. Without it, no $ref reaches a file.
	ReadFile func(path string) ([]byte, error)
	// Nearest gives the choice that a name is likely a misspelling of, or "". Without it, nothing is suggested.
	Nearest func(name string, choices []string) string
}

// Problem is a mistake in a schema.
type Problem struct {
	// Schema is the named schema that it is in, or "" for the one being compiled.
	Schema string
	// Path leads into the JSON as the author wrote it.
	Path []string
	// OnKey means that the last key of Path is wrong, and not its value.
	OnKey         bool
	Message, Hint string
}

// Set holds the named schemas of one config, and the files and schemas compiled so far.
type Set struct {
	options Options
	named   map[string]*document
	library library
	// skipDefaults leaves defaults unchecked, and skipFormats makes "format" an annotation.
	skipDefaults, skipFormats bool

	mu       sync.Mutex // guards the rest, and the documents while they are being compiled
	files    map[string]*document
	compiled map[sourceKey]outcome
}

type sourceKey struct{ json, dir string }

type outcome struct {
	schema   *Schema
	problems []Problem
}

// NewSet checks the named schemas. The Set can be used despite problems, to find those of other schemas.
func NewSet(options Options) (*Set, []Problem) {
	if options.Nearest == nil {
		options.Nearest = func(string, []string) string { return "" }
	}
	s := &Set{options: options, named: map[string]*document{}, files: map[string]*document{}, compiled: map[sourceKey]outcome{}}
	docs := make([]*document, len(options.Named))
	for i, src := range options.Named {
		docs[i] = s.newDocument(src)
		s.named[src.Name] = docs[i]
	}
	c := compiler{set: s}
	for _, doc := range docs {
		c.parseSource(doc)
	}
	c.finish()
	return s, c.problems
}

func (s *Set) newDocument(src Source) *document {
	return &document{set: s, name: src.Name, dir: src.Dir, raw: src.JSON, dialect: draft2020, targets: map[target]*Node{}}
}

// Compile compiles a schema written in the config. It gives nil if there are problems.
func (s *Set) Compile(src Source) (*Schema, []Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := sourceKey{string(src.JSON), src.Dir}
	done, ok := s.compiled[key]
	if !ok {
		c, doc := compiler{set: s}, s.newDocument(Source{JSON: src.JSON, Dir: src.Dir})
		c.parseSource(doc)
		c.finish()
		done.problems = c.problems
		if len(c.problems) == 0 {
			done.schema = newSchema(doc.root)
		}
		s.compiled[key] = done
	}
	return done.schema, slices.Clone(done.problems)
}

// CompileForeign compiles plain JSON Schema from elsewhere. Unknown keywords are allowed, formats are not
// asserted, and a $ref reaches only the schema itself.
func CompileForeign(raw protocol.Raw) (*Schema, error) { return compileAlone(raw, true) }

// CompilePublished is CompileForeign for a schema that a route published, whose formats are asserted.
func CompilePublished(raw protocol.Raw) (*Schema, error) { return compileAlone(raw, false) }

func compileAlone(raw protocol.Raw, skipFormats bool) (*Schema, error) {
	s, _ := NewSet(Options{})
	s.skipDefaults, s.skipFormats = true, skipFormats
	c, doc := compiler{set: s}, s.newDocument(Source{JSON: raw})
	c.parsePlain(doc)
	c.finish()
	if len(c.problems) > 0 {
		return nil, errors.New(withPath(c.problems[0].Path, c.problems[0].Message))
	}
	return newSchema(doc.root), nil
}
