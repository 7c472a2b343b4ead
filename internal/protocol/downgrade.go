package protocol

import (
	"slices"
	"sync"
)

// Memo keeps each revision's form of a result that is sent many times. The zero value is ready.
type Memo struct{ forms sync.Map }

// Result is Revision.Result, worked out once for each revision. A nil Memo keeps nothing.
func (m *Memo) Result(r Revision, method string, result Object) Object {
	if m == nil || r.Modern() {
		return r.Result(method, result)
	}
	form, ok := m.forms.Load(r)
	if !ok {
		form, _ = m.forms.LoadOrStore(r, r.Result(method, result))
	}
	return form.(Object)
}

// Result gives a result with only what a client of this revision can read.
func (r Revision) Result(method string, result Object) Object {
	if r.Modern() {
		return result
	}
	if Cacheable(method) {
		result = result.Without("ttlMs", "cacheScope")
	}
	switch method {
	case MethodListTools:
		return editList(result, "tools", r.tool)
	case MethodCallTool:
		return r.toolResult(result)
	}
	if r >= Rev20251125 {
		return result
	}
	switch method {
	case MethodListPrompts:
		return editList(result, "prompts", func(prompt Object) Object {
			return editList(r.withoutNewerFields(prompt), "arguments", r.withoutNewerFields)
		})
	case MethodListResources:
		return editList(result, "resources", r.withoutNewerFields)
	case MethodListTemplates:
		return editList(result, "resourceTemplates", r.withoutNewerFields)
	case MethodReadResource:
		return editList(result, "contents", r.withoutNewerFields)
	case MethodGetPrompt:
		return editList(result, "messages", func(message Object) Object {
			if content := message.Object("content"); content != nil {
				return message.With("content", r.content(content).Raw())
			}
			return message
		})
	}
	return result
}

// editList edits each object in a member that is a list.
func editList(parent Object, key string, edit func(Object) Object) Object {
	items := parent.List(key)
	if items == nil {
		return parent
	}
	for i, raw := range items {
		if item, err := ParseObject(raw); err == nil {
			items[i] = edit(item).Raw()
		}
	}
	return parent.With(key, List(items))
}

// withoutNewerFields drops the descriptive fields that came after this revision.
func (r Revision) withoutNewerFields(entry Object) Object {
	if r < Rev20251125 {
		entry = entry.Without("icons")
	}
	if r < Rev20250618 {
		entry = entry.Without("title", "_meta")
		if annotations := entry.Object("annotations"); annotations != nil {
			entry = entry.With("annotations", annotations.Without("lastModified").Raw())
		}
	}
	return entry
}

// ServerInfo drops the fields of a server's description that came after this revision.
func (r Revision) ServerInfo(info Object) Object {
	if r < Rev20251125 {
		info = info.Without("description", "websiteUrl")
	}
	return r.withoutNewerFields(info)
}

func (r Revision) tool(tool Object) Object {
	// Only the modern era has results that are not objects, and toolResult wraps those.
	if r < Rev20250618 || tool.Object("outputSchema").Text("type") != "object" {
		tool = tool.Without("outputSchema")
	}
	tool = replaceBooleanSchemas(tool, "inputSchema")
	tool = replaceBooleanSchemas(tool, "outputSchema")
	if r < Rev20250326 {
		tool = tool.Without("annotations")
	}
	return r.withoutNewerFields(tool)
}

// replaceBooleanSchemas rewrites the schemas true and false among a tool's properties, which legacy clients refuse.
func replaceBooleanSchemas(tool Object, key string) Object {
	schema := tool.Object(key)
	properties := schema.Object("properties")
	if !slices.ContainsFunc(properties, func(m Member) bool { return m.Value.Kind() != '{' }) {
		return tool
	}
	for i, m := range properties {
		switch m.Value.Kind() {
		case 't':
			properties[i].Value = Raw(`{}`)
		case 'f':
			properties[i].Value = Raw(`{"not":{}}`)
		}
	}
	return tool.With(key, schema.With("properties", properties.Raw()).Raw())
}

func (r Revision) toolResult(result Object) Object {
	structured := result.Get("structuredContent")
	switch {
	case structured == nil:
	case r < Rev20250618:
		if result = result.Without("structuredContent"); len(result.List("content")) == 0 {
			result = result.With("content", List([]Raw{textBlock(string(structured)).Raw()}))
		}
	case structured.Kind() != '{':
		result = result.With("structuredContent", Object{{"result", structured}}.Raw())
	}
	if r >= Rev20251125 {
		return result
	}
	return editList(result, "content", r.content)
}

func textBlock(text string) Object {
	return Object{{"type", Quote("text")}, {"text", Quote(text)}}
}

// content turns a kind of content that this revision lacks into the nearest one that it has.
func (r Revision) content(block Object) Object {
	switch kind := block.Text("type"); {
	case kind == "audio" && r < Rev20250326:
		resource := Object{}.WithText("uri", "mcpproxy://audio").With("mimeType", block.Get("mimeType")).With("blob", block.Get("data"))
		block = Object{{"type", Quote("resource")}, {"resource", resource.Raw()}}.With("annotations", block.Get("annotations"))
	case kind == "resource_link" && r < Rev20250618:
		block = textBlock(block.Text("name")+": "+block.Text("uri")).With("annotations", block.Get("annotations"))
	case kind == "resource" && r < Rev20250618:
		block = block.With("resource", r.withoutNewerFields(block.Object("resource")).Raw())
	}
	return r.withoutNewerFields(block)
}

// ClientCapabilities drops what a client of this revision can't have, whatever it says.
func (r Revision) ClientCapabilities(declared Object) Object {
	if r < Rev20250618 {
		declared = declared.Without("elicitation")
	}
	if r < Rev20251125 {
		for _, name := range []string{"elicitation", "sampling"} {
			if declared.Get(name) != nil {
				declared = declared.With(name, Raw("{}"))
			}
		}
	}
	return declared
}
