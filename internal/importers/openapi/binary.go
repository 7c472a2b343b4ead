package openapi

import (
	"cmp"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// isBinary reports whether a flattened schema stands for bytes that are sent as they are. The media type is the one
// that the body or the part is sent in, or "".
func (d *document) isBinary(schema *node.Node, mediaType string) bool {
	format, encoding := text(schema.Get("format")), strings.ToLower(text(schema.Get("contentEncoding")))
	switch kind := typeOf(schema); {
	case text(schema.Get("type")) == "file", kind != "array" && (format == "binary" || format == "file" || encoding == "binary"):
		return true
	case kind != "" && kind != "string", choices(schema) != nil, schema.Get("enum") != nil:
		return false
	case encoding != "", format == "byte", format == "base64":
		return false // the service takes the encoded text
	case schema.Get("contentMediaType") != nil:
		return kind == "" || !isTextType(text(schema.Get("contentMediaType")))
	}
	return isBinaryType(mediaType)
}

// isUntyped reports whether a flattened schema says nothing of its value.
func isUntyped(schema *node.Node) bool {
	return typesOf(schema) == nil && typeOf(schema) == "" && choices(schema) == nil &&
		cmp.Or(schema.Get("enum"), schema.Get("const"), schema.Get("format"), schema.Get("default"), schema.Get("contentEncoding")) == nil
}

// alternatives gives a schema flattened, or else each of its choices at any depth. Null is left out.
func (d *document) alternatives(schema *node.Node) (found []*node.Node) {
	seen := []*node.Node{d.flatten(schema)}
	for i := 0; i < len(seen); i++ {
		for _, choice := range choices(seen[i]) {
			if flat := d.flatten(choice); !slices.Contains(seen, flat) && len(seen) < maxAlternatives {
				seen = append(seen, flat)
			}
		}
		if choices(seen[i]) == nil && text(seen[i].Get("type")) != "null" {
			found = append(found, seen[i])
		}
	}
	return found
}

// maxAlternatives bounds the search of choices inside choices.
const maxAlternatives = 256

// fileKinds says what a field of a multipart form may hold.
type fileKinds struct {
	file, files bool
	// others has the schemas of what else it may hold, such as a file's URL.
	others []*node.Node
	// mediaType is the one that a file's own schema names, or "".
	mediaType string
}

func (k fileKinds) any() bool { return k.file || k.files }

// fileKindsOf reads a field's schema and its entry under encoding.
func (d *document) fileKindsOf(schema, encoding *node.Node) (kinds fileKinds) {
	mediaType := text(encoding.Get("contentType"))
	// OpenAPI 3.1 gives a part with no type as bytes. Before that, only a list of such parts is commonly meant so.
	untypedIsFile := !d.swagger && !hasStyle(encoding) && !isTextType(mediaType)
	isFile := func(flat *node.Node, inList bool) bool {
		file := d.isBinary(flat, mediaType) ||
			untypedIsFile && flat != nil && isUntyped(flat) && (inList || !strings.HasPrefix(text(d.root.Get("openapi")), "3.0"))
		if file {
			kinds.mediaType = cmp.Or(kinds.mediaType, text(flat.Get("contentMediaType")))
		}
		return file
	}
	for _, flat := range d.alternatives(schema) {
		switch {
		case typeOf(flat) == "array" && (text(flat.Get("format")) == "binary" ||
			slices.ContainsFunc(d.alternatives(flat.Get("items")), func(item *node.Node) bool { return isFile(item, true) })):
			kinds.files = true
		case isFile(flat, false):
			kinds.file = true
		default:
			kinds.others = append(kinds.others, flat)
		}
	}
	return kinds
}

// hasStyle reports whether a form's field is written like a query parameter, and not by its content type.
func hasStyle(encoding *node.Node) bool {
	return cmp.Or(encoding.Get("style"), encoding.Get("explode"), encoding.Get("allowReserved")) != nil
}

func base64Schema(description string) *node.Node {
	return object(field("type", str("string")), field("contentEncoding", str("base64")), field("description", str(strings.TrimSpace(description+" (in base64)"))))
}

// textSchema is the schema of a value that the caller writes out in a media type.
func textSchema(description, mediaType string) *node.Node {
	return object(field("type", str("string")), field("description", str(strings.TrimSpace(description+" (as "+mediaType+")"))))
}
