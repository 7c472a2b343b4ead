package upstream

import (
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/internal/protocol"
)

// mirror is a tool argument that a modern server wants repeated in a header.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#custom-headers-from-tool-parameters
type mirror struct {
	header string
	path   []string
}

const maxMirrorDepth = 16

// findMirrors gives the mirrors of each tool that has any.
func findMirrors(tools []protocol.Object) map[string][]mirror {
	byTool := map[string][]mirror{}
	for _, tool := range tools {
		if mirrors := appendMirrors(nil, tool.Object("inputSchema"), nil); mirrors != nil {
			byTool[tool.Text("name")] = mirrors
		}
	}
	return byTool
}

func appendMirrors(mirrors []mirror, schema protocol.Object, path []string) []mirror {
	if name := schema.Text("x-mcp-header"); len(path) > 0 && httpguts.ValidHeaderFieldName(name) {
		mirrors = append(mirrors, mirror{http.CanonicalHeaderKey(protocol.HeaderParamPrefix + name), slices.Clone(path)})
	}
	if len(path) < maxMirrorDepth {
		for _, property := range schema.Object("properties") {
			inner, _ := protocol.ParseObject(property.Value)
			mirrors = appendMirrors(mirrors, inner, append(path, property.Name))
		}
	}
	return mirrors
}

func mirrorArguments(header http.Header, mirrors []mirror, arguments protocol.Raw) {
	for _, m := range mirrors {
		value := arguments
		for _, name := range m.path {
			object, _ := protocol.ParseObject(value)
			value = object.Get(name)
		}
		switch value.Kind() {
		case '"':
			text, _ := protocol.Unquote(value)
			header[m.header] = []string{protocol.EncodeHeader(text)}
		case '0', 't', 'f':
			header[m.header] = []string{string(value)}
		}
	}
}
