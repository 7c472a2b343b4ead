package schema

import (
	"errors"
	"math/big"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// validator is a library's compiled schema. It takes a value that has been through plainValue.
type validator func(v any) []finding

func newValidator(root *node) (validator, error) {
	b := newBundle(root, true)
	raw := b.complete(b.root(root)).Raw()
	// A dynamic reference depends on the way by which it was reached, which a bundle does not keep.
	asWritten := root == root.doc.root && root.doc.dynamic && !root.doc.linked && !root.fieldList
	if asWritten {
		raw = root.raw
	}
	doc := plainValue(raw, new(int))
	if b.dialect <= draft7 && !slices.ContainsFunc(root.reachable(), (*node).defeatsDraftLibrary) {
		return newDraftValidator(doc)
	}

	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // knows no scheme, so it loads nothing
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return newPattern(source) })
	if !root.doc.foreign {
		compiler.AssertFormat()
	}
	const address = "schema:///root"
	if err := compiler.AddResource(address, doc); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(address)
	if err != nil {
		return nil, err
	}
	return func(v any) []finding {
		var failure *jsonschema.ValidationError
		if errors.As(compiled.Validate(v), &failure) {
			return collect(nil, failure)
		}
		return nil
	}, nil
}

// defeatsDraftLibrary reports whether gojsonschema would get n wrong: it applies formats to numbers, and has
// only Go's engine for patterns.
func (n *node) defeatsDraftLibrary() bool {
	if m := n.member("format"); m != nil && n.assertsFormat(*m) && n.types&numberType != 0 {
		return true
	}
	return n.pattern != nil && n.pattern.linear == nil ||
		slices.ContainsFunc(n.patterns, func(p patternProperty) bool { return p.pattern.linear == nil })
}

// collect adds what a tree of errors says to found.
func collect(found []finding, e *jsonschema.ValidationError) []finding {
	at := e.InstanceLocation
	add := func(keyword, want string) { found = append(found, finding{path: at, keyword: keyword, want: want}) }
	addFields := func(keyword, want string, names ...string) {
		for _, name := range names {
			found = append(found, finding{path: extend(at, name), keyword: keyword, want: want})
		}
	}
	choices := func() {
		each := make([][]finding, len(e.Causes))
		for i, cause := range e.Causes {
			each[i] = collect(nil, cause)
		}
		found = append(found, summarize(at, each)...)
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			found = collect(found, cause)
		}
	case *kind.AnyOf:
		choices()
	case *kind.OneOf:
		if k.Subschemas == nil {
			choices()
		} else {
			add("ambiguous", "")
		}
	case *kind.Type:
		found = append(found, typeFinding(at, k.Want))
	case *kind.Required:
		addFields("required", "", k.Missing...)
	case *kind.DependentRequired:
		addFields("dependency", "", k.Missing...)
	case *kind.Dependency:
		addFields("dependency", "", k.Missing...)
	case *kind.AdditionalProperties:
		addFields("additionalProperties", "", k.Properties...)
	case *kind.PropertyNames:
		// The library lets later fields overwrite this error's location, so only the name can be trusted.
		found = append(found, finding{keyword: "propertyNames", want: strconv.Quote(shorten(k.Property))})
	case *kind.Enum:
		found = append(found, finding{path: at, keyword: "enum", choices: k.Want})
	case *kind.Const:
		found = append(found, finding{path: at, keyword: "enum", choices: []any{k.Want}})
	default:
		add(describe(k))
	}
	return found
}

// describe gives the keyword of an error and what it asked for.
func describe(k jsonschema.ErrorKind) (keyword, want string) {
	switch k := k.(type) {
	case *kind.Not:
		return "not", ""
	case *kind.Format:
		want = k.Want
	case *kind.Pattern:
		want = k.Want
	case *kind.Minimum:
		want = decimal(k.Want)
	case *kind.Maximum:
		want = decimal(k.Want)
	case *kind.ExclusiveMinimum:
		want = decimal(k.Want)
	case *kind.ExclusiveMaximum:
		want = decimal(k.Want)
	case *kind.MultipleOf:
		want = decimal(k.Want)
	case *kind.MinLength:
		want = strconv.Itoa(k.Want)
	case *kind.MaxLength:
		want = strconv.Itoa(k.Want)
	case *kind.MinItems:
		want = strconv.Itoa(k.Want)
	case *kind.MaxItems:
		want = strconv.Itoa(k.Want)
	case *kind.MinProperties:
		want = strconv.Itoa(k.Want)
	case *kind.MaxProperties:
		want = strconv.Itoa(k.Want)
	case *kind.MinContains:
		want = strconv.Itoa(k.Want)
	case *kind.MaxContains:
		want = strconv.Itoa(k.Want)
	}
	if path := k.KeywordPath(); len(path) > 0 {
		keyword = path[0]
	}
	return keyword, want
}

func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}
