package openapi

import (
	"cmp"
	"path"

	"mcpproxy/config"
	"mcpproxy/config/node"
)

// shapeDepth is enough for an envelope, its list and the name of the list's items.
const shapeDepth = 2

func (d *document) outline(op *operation) *config.Outline {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.takeProblems()
	_, _, content := d.successResponse(op)
	out := &config.Outline{
		Reply: d.shape("", preferred(content).Value.Get("schema"), shapeDepth),
		Body:  d.shape("", preferred(fields(d.resolve(op.node.Get("requestBody")).Get("content"))).Value.Get("schema"), shapeDepth),
	}
	for _, p := range (&request{document: d, op: op}).parameters() {
		name, source := text(p.Get("name")), cmp.Or(p.Get("schema"), p)
		switch text(p.Get("in")) {
		case "path":
			out.Path = append(out.Path, d.shape(name, source, 0))
		case "query":
			out.Query = append(out.Query, d.shape(name, source, 0))
		case "body":
			out.Body = d.shape("", source, shapeDepth)
		}
	}
	return out
}

// shape gives nil for no schema.
func (d *document) shape(name string, source *node.Node, depth int) *config.Shape {
	if source == nil {
		return nil
	}
	flat := d.flatten(source)
	if offered := choices(flat); len(offered) > 0 && flat.Get("properties") == nil {
		source, flat = offered[0], d.flatten(offered[0])
	}
	out := &config.Shape{Name: name, Type: typeOf(flat), Default: text(flat.Get("default")), Minimum: text(flat.Get("minimum"))}
	if parts := items(source.Get("allOf")); len(parts) == 1 {
		source = parts[0]
	}
	if ref := text(source.Get("$ref")); ref != "" {
		out.Ref = path.Base(ref)
	}
	if depth > 0 {
		out.Items = d.shape("", flat.Get("items"), depth-1)
		for _, f := range fields(flat.Get("properties")) {
			out.Fields = append(out.Fields, d.shape(f.Key, f.Value, depth-1))
		}
	}
	return out
}
