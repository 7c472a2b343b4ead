package contract

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/compat"
)

// DiffEntry gives what changes for clients between two entries of a protocol's list. The changes have no Subject.
func DiffEntry(kind protocol.Kind, was, is protocol.Object) Changes {
	d := &differ{}
	if old, now, differs := d.listedSchemas("inputSchema", inputSchema(kind, was), inputSchema(kind, is)); differs {
		d.schema("params", old, now, compat.Narrowings)
	}
	if old, now, differs := d.listedSchemas("outputSchema", was.Get("outputSchema"), is.Get("outputSchema")); differs {
		d.result(old, now)
	}
	d.mediaType(was.Text("mimeType"), is.Text("mimeType"))
	d.display(was, is)
	return d.changes
}

// listedSchemas compiles two versions of a schema, either of which may be nil, if they differ and can be compared.
func (d *differ) listedSchemas(key string, was, is protocol.Raw) (old, now *schema.Schema, differs bool) {
	if protocol.Equal(was, is) {
		return nil, nil, false
	}
	readable := true
	compile := func(raw protocol.Raw) *schema.Schema {
		if raw == nil {
			return nil
		}
		compiled, err := schema.CompileForeign(raw)
		readable = readable && err == nil
		return compiled
	}
	old, now = compile(was), compile(is)
	d.addIf(!readable, Breaking, "%s changed, and can't be read", key)
	return old, now, readable
}

// inputSchema gives the schema of an entry's params, or nil.
func inputSchema(kind protocol.Kind, entry protocol.Object) protocol.Raw {
	if arguments := entry.List("arguments"); kind == protocol.Prompt && arguments != nil {
		return protocol.ArgumentsSchema(arguments)
	}
	return entry.Get("inputSchema")
}

func (d *differ) mediaType(was, is string) {
	if was != is {
		d.addIf(was != "", Breaking, "media type %q is now %q", was, is)
		d.addIf(was == "", Harmless, "now has the media type %q", is)
	}
}

// display compares what two entries say to people.
func (d *differ) display(was, is protocol.Object) {
	for _, name := range []string{"name", "title", "description", "annotations", "icons", "_meta"} {
		d.addIf(!protocol.Equal(was.Get(name), is.Get(name)), Harmless, "%s changed", name)
	}
}
