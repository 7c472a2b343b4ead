package mcp

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// Many clients refuse a whole list for one entry that breaks the protocol's schema. Behind the proxy that would cost
// them the entries of every upstream, so what is wrong in an entry is corrected or left out.

// repair gives a value as clients take it, which is the same bytes if nothing is wrong, or nil to leave it out.
type repair func(protocol.Raw) protocol.Raw

// fieldRepairs has the repair of each field that the protocol defines. Other fields stay as they are.
type fieldRepairs map[string]repair

// entryRepairs gives those for an entry of a list, by the method that gives the list.
func entryRepairs(method string) fieldRepairs {
	text, flag := ofKind(`"`), ofKind("tf")
	fields := fieldRepairs{"name": text, "title": text, "description": text, "icons": repairIcons, "_meta": ofKind("{")}
	switch method {
	case protocol.MethodListTools:
		hints := fieldRepairs{"title": text, "readOnlyHint": flag, "destructiveHint": flag, "idempotentHint": flag, "openWorldHint": flag}
		fields["execution"] = fieldRepairs{"taskSupport": oneOf("forbidden", "optional", "required")}.object()
		fields["annotations"], fields["inputSchema"], fields["outputSchema"] = hints.object(), repairToolSchema, repairOutputSchema
	case protocol.MethodListPrompts:
		fields["arguments"] = listOf(fieldRepairs{"name": text, "title": text, "description": text, "required": flag}.object("name"))
	default:
		fields["mimeType"], fields["size"] = text, ofKind("0")
		fields["annotations"] = fieldRepairs{"audience": listOf(oneOf("user", "assistant")), "priority": repairPriority, "lastModified": repairTime}.object()
	}
	return fields
}

func repairIcons(raw protocol.Raw) protocol.Raw {
	text := ofKind(`"`)
	return listOf(fieldRepairs{"src": text, "mimeType": text, "sizes": listOf(text), "theme": oneOf("dark", "light")}.object("src"))(raw)
}

// displayOf gives the fields of serverInfo that clients show to people, from the result of a handshake or of server/discover.
func displayOf(about *upstream.Result) protocol.Object {
	info := about.Fields.Object("serverInfo")
	if info == nil {
		info = about.Server
	}
	text := ofKind(`"`)
	fields := fieldRepairs{"title": text, "description": text, "websiteUrl": text, "icons": repairIcons}
	display, _ := fields.apply(info.Filter(func(name string) bool { return fields[name] != nil }))
	return display
}

// repairEntry repairs an entry whose key, which is its name or its URI, is known to be there.
func (fields fieldRepairs) repairEntry(entry protocol.Object, key string) protocol.Object {
	entry, _ = fields.apply(entry)
	if entry.Get("name") == nil { // a resource needs one too
		entry = entry.With("name", entry.Get(key))
	}
	return entry
}

func (fields fieldRepairs) apply(object protocol.Object) (_ protocol.Object, changed bool) {
	return repairMembers(object, func(name string) repair { return fields[name] })
}

// object gives the repair of an object, which is left out if it lacks one of these fields.
func (fields fieldRepairs) object(required ...string) repair {
	return func(raw protocol.Raw) protocol.Raw {
		object, err := protocol.ParseObject(raw)
		object, changed := fields.apply(object)
		switch {
		case err != nil, slices.ContainsFunc(required, func(name string) bool { return object.Get(name) == nil }):
			return nil
		case changed:
			return object.Raw()
		}
		return raw
	}
}

// repairMembers repairs each member of an object for which repairOf gives a way.
func repairMembers(object protocol.Object, repairOf func(name string) repair) (kept protocol.Object, changed bool) {
	kept = make(protocol.Object, 0, len(object))
	for _, m := range object {
		value := m.Value
		if fix := repairOf(m.Name); fix != nil {
			value = fix(value)
		}
		changed = changed || !bytes.Equal(value, m.Value)
		if value != nil {
			kept = append(kept, protocol.Member{Name: m.Name, Value: value})
		}
	}
	return kept, changed
}

func listOf(item repair) repair {
	return func(raw protocol.Raw) protocol.Raw {
		if raw.Kind() != '[' {
			return nil
		}
		items, _ := protocol.ParseList(raw)
		var kept []protocol.Raw
		for _, old := range items {
			if fixed := item(old); fixed != nil {
				kept = append(kept, fixed)
			}
		}
		if slices.EqualFunc(kept, items, func(a, b protocol.Raw) bool { return bytes.Equal(a, b) }) {
			return raw
		}
		return protocol.List(kept)
	}
}

// keepIf gives the repair that leaves out a value which fails a test.
func keepIf(fits func(protocol.Raw) bool) repair {
	return func(raw protocol.Raw) protocol.Raw {
		if fits(raw) {
			return raw
		}
		return nil
	}
}

// ofKind keeps the values whose Kind is one of these letters.
func ofKind(kinds string) repair {
	return keepIf(func(raw protocol.Raw) bool { return strings.IndexByte(kinds, byte(raw.Kind())) >= 0 })
}

func oneOf(words ...string) repair {
	return keepIf(func(raw protocol.Raw) bool {
		word, _ := protocol.Unquote(raw)
		return slices.Contains(words, word)
	})
}

func repairPriority(raw protocol.Raw) protocol.Raw {
	if n, err := strconv.ParseFloat(string(raw), 64); err != nil || n < 0 || n > 1 {
		return nil
	}
	return raw
}

func repairTime(raw protocol.Raw) protocol.Raw {
	text, _ := protocol.Unquote(raw)
	if _, err := time.Parse(time.RFC3339, text); err != nil {
		return nil
	}
	return raw
}
