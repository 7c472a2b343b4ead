package uri

import "slices"

// Index finds the templates that a URI may fit, in a time that does not grow with their number.
// The zero value has none.
type Index[T any] struct {
	templates []*Template
	values    []T
	// byPrefix maps the text before a template's first variable to places in templates and values.
	byPrefix map[string][]int
	// lengths are those of the prefixes.
	lengths []int
}

// Add adds a template, and the value that Match is to give for it.
func (x *Index[T]) Add(template *Template, value T) {
	if x.byPrefix == nil {
		x.byPrefix = map[string][]int{}
	}
	prefix := template.prefix
	x.byPrefix[prefix] = append(x.byPrefix[prefix], len(x.values))
	x.templates, x.values = append(x.templates, template), append(x.values, value)
	if !slices.Contains(x.lengths, len(prefix)) {
		x.lengths = append(x.lengths, len(prefix))
	}
}

// Match gives the value of the first template that a URI fits, in the order of adding, and the variables that it has there.
func (x *Index[T]) Match(uri string) (none T, _ map[string]any) {
	var places []int
	for _, n := range x.lengths {
		if n <= len(uri) {
			places = append(places, x.byPrefix[uri[:n]]...)
		}
	}
	slices.Sort(places)
	for _, place := range places {
		if variables, ok := x.templates[place].Match(uri); ok {
			return x.values[place], variables
		}
	}
	return none, nil
}
