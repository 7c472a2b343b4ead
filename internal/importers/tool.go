package importers

import (
	"fmt"
	"regexp"
	"slices"

	"mcpproxy/config/node"
)

var identifier = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// Expression marks code as an expression.
func Expression(code string) string { return "${{ " + code + " }}" }

// Param gives the expression, without its marker, that reads a param.
func Param(name string) string {
	if identifier.MatchString(name) && name != "not" {
		return "params." + name
	}
	return fmt.Sprintf("params[%q]", name)
}

// IsReadOnly reports whether an HTTP method only reads.
func IsReadOnly(method string) bool {
	return slices.Contains([]string{"GET", "HEAD", "OPTIONS", "TRACE", "QUERY"}, method)
}

// Annotations gives what an HTTP method says of a tool, or nil where the protocol's cautious defaults stand.
func Annotations(method string) *node.Node {
	if IsReadOnly(method) {
		return node.Of(map[string]any{"readOnlyHint": true}, node.Pos{})
	}
	switch method {
	case "PATCH":
		return node.Of(map[string]any{"destructiveHint": true}, node.Pos{})
	case "PUT", "DELETE":
		return node.Of(map[string]any{"destructiveHint": true, "idempotentHint": true}, node.Pos{})
	}
	return nil
}
