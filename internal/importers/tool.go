package importers

import (
	"fmt"
	"regexp"

	"mcpproxy/internal/protocol"
)

var identifier = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// Param gives the expression, without its marker, that reads a param.
func Param(name string) string {
	if identifier.MatchString(name) && name != "not" {
		return "params." + name
	}
	return fmt.Sprintf("params[%q]", name)
}

// Annotations gives what an HTTP method says of a tool, or nil where the protocol's cautious defaults stand.
func Annotations(method string) protocol.Raw {
	switch method {
	case "GET", "HEAD", "OPTIONS", "QUERY":
		return protocol.Raw(`{"readOnlyHint":true}`)
	case "PATCH":
		return protocol.Raw(`{"destructiveHint":true}`)
	case "PUT", "DELETE":
		return protocol.Raw(`{"destructiveHint":true,"idempotentHint":true}`)
	}
	return nil
}
