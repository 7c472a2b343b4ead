package schema

import (
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

func (l *library) newCompiler(set *Set) *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // knows no scheme, so it loads nothing
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) {
		p, err := newPattern(source)
		if l.matcher != nil {
			return walkerPattern{p, l.matcher}, err
		}
		return p, err
	})
	if !set.skipFormats {
		compiler.AssertFormat()
	}
	return compiler
}

// format gives the library's own check of a standard format, which it exports only as part of a compiled schema.
func (l *library) format(name string) func(text any) error {
	schema, known := l.formats.Load(name)
	if !known {
		const address = "schema:///format"
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat()
		_ = compiler.AddResource(address, map[string]any{"format": name}) // fails only for a bad or repeated address
		schema = compiler.MustCompile(address)
		l.formats.Store(name, schema)
	}
	return schema.(*jsonschema.Schema).Format.Validate
}

// newValidator compiles a document that has been added to the compiler.
func newValidator(compiler *jsonschema.Compiler, address string) (validator, error) {
	compiled, err := compiler.Compile(address)
	if err != nil {
		return nil, err
	}
	return func(v any) []finding {
		if failure, ok := errors.AsType[*jsonschema.ValidationError](compiled.Validate(v)); ok {
			return appendFindings(nil, failure)
		}
		return nil
	}, nil
}

// appendFindings adds what a tree of errors says to found.
func appendFindings(found []finding, e *jsonschema.ValidationError) []finding {
	at := e.InstanceLocation
	add := func(keyword, want string) { found = append(found, finding{path: at, keyword: keyword, want: want}) }
	addFields := func(keyword string, names []string) {
		for _, name := range names {
			found = append(found, finding{path: extend(at, name), keyword: keyword})
		}
	}
	choices := func() {
		each := make([][]finding, len(e.Causes))
		for i, cause := range e.Causes {
			each[i] = appendFindings(nil, cause)
		}
		found = append(found, explainChoices(at, each)...)
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			found = appendFindings(found, cause)
		}
	case *kind.AnyOf:
		choices()
	case *kind.OneOf:
		if k.Subschemas == nil {
			choices()
		} else {
			add("ambiguous", "")
		}
	case *kind.Not:
		add("not", "")
	case *kind.Type:
		found = append(found, finding{path: at, keyword: "type", types: typesNamed(k.Want)})
	case *kind.Required:
		addFields("required", k.Missing)
	case *kind.DependentRequired:
		addFields("dependency", k.Missing)
	case *kind.Dependency:
		addFields("dependency", k.Missing)
	case *kind.AdditionalProperties:
		addFields("additionalProperties", k.Properties)
	case *kind.PropertyNames:
		// The library lets later fields overwrite this error's location, so only the name can be trusted.
		found = append(found, finding{keyword: "propertyNames", want: strconv.Quote(shorten(k.Property))})
	case *kind.Enum:
		found = append(found, finding{path: at, keyword: "enum", choices: k.Want})
	case *kind.Const:
		found = append(found, finding{path: at, keyword: "enum", choices: []any{k.Want}})
	default:
		add(keywordAndWant(k))
	}
	return found
}

// keywordAndWant gives the keyword of an error and what it asked for, which each kind that has it calls Want.
func keywordAndWant(k jsonschema.ErrorKind) (keyword, want string) {
	if path := k.KeywordPath(); len(path) > 0 {
		keyword = path[0]
	}
	field := reflect.ValueOf(k).Elem().FieldByName("Want")
	if !field.IsValid() {
		return keyword, ""
	}
	if number, ok := field.Interface().(*big.Rat); ok {
		return keyword, Decimal(number)
	}
	return keyword, fmt.Sprint(field)
}
