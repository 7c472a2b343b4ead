package routes

import "slices"

// templateIndex finds the resource templates that a URI may fit, in a time that does not grow with their number.
// The zero value has none.
type templateIndex struct {
	routes []*Route
	// byPrefix maps the text before a template's first variable to places in routes.
	byPrefix map[string][]int
	// lengths are those of the prefixes.
	lengths []int
}

func (x *templateIndex) add(route *Route) {
	if x.byPrefix == nil {
		x.byPrefix = map[string][]int{}
	}
	prefix := route.pattern.prefix
	x.byPrefix[prefix], x.routes = append(x.byPrefix[prefix], len(x.routes)), append(x.routes, route)
	if !slices.Contains(x.lengths, len(prefix)) {
		x.lengths = append(x.lengths, len(prefix))
	}
}

// match gives the first template that a URI fits, in the order of adding, and the variables that it has there.
func (x *templateIndex) match(uri string) (*Route, map[string]any) {
	var places []int
	for _, n := range x.lengths {
		if n <= len(uri) {
			places = append(places, x.byPrefix[uri[:n]]...)
		}
	}
	slices.Sort(places)
	for _, place := range places {
		if variables, ok := x.routes[place].pattern.match(uri); ok {
			return x.routes[place], variables
		}
	}
	return nil, nil
}
