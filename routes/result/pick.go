package result

import (
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Pick gives a result of a method or a tool with only some fields of its value. Found is false if it had fields, and none of
// them. Foreign means that the proxy may not have written the result, so that any of its texts may repeat the value.
func (f Format) Pick(got engine.Result, paths protocol.Paths, foreign bool) (_ engine.Result, found bool) {
	value := got.Fields.Raw()
	var blocks []protocol.Raw
	if f.Kind == protocol.Tool {
		if value, blocks = toolValue(got.Fields, foreign); value == nil {
			return got, true
		}
	}
	wrapped := f.Schema != nil && !f.Schema.IsObject() || got.HasValue && f.wraps(got.Value)
	if wrapper, _ := protocol.ParseObject(value); wrapped && wrapper.Get("result") != nil {
		value = wrapper.Get("result")
	}
	if value.Kind() != '{' && value.Kind() != '[' {
		return got, true
	}
	picked, found := paths.Pick(value)
	got.Value, got.HasValue, got.From, got.Memo, got.PassedBody = picked, true, nil, nil, nil
	if wrapped {
		picked = protocol.Object{{Name: "result", Value: picked}}.Raw()
	}
	if f.Kind != protocol.Tool {
		got.Fields, _ = protocol.ParseObject(picked) // it is less of an object
		return got, found
	}
	if got.Fields.Get("structuredContent") != nil {
		got.Fields = got.Fields.With("structuredContent", picked)
	}
	got.Fields = got.Fields.With("content", protocol.List(slices.Insert(blocks, 0, TextBlock(picked))))
	return got, found
}

// toolValue gives the JSON that a tool's result holds, or nil, and the blocks that do not repeat it. Many servers give
// JSON only as text.
func toolValue(result protocol.Object, foreign bool) (value protocol.Raw, others []protocol.Raw) {
	blocks := result.List("content")
	if result.True("isError") {
		return nil, nil
	}
	if value = result.Get("structuredContent"); value != nil && foreign {
		return value, slices.DeleteFunc(blocks, func(block protocol.Raw) bool { _, isText := TextOf(block); return isText })
	}
	if len(blocks) == 0 {
		return value, nil
	}
	if text, isText := TextOf(blocks[0]); value == nil && foreign && isText && protocol.Raw(text).IsValid() {
		value = protocol.Raw(text)
	}
	return value, blocks[1:]
}

// TextOf gives the text of a content block, if that is what it is.
func TextOf(raw protocol.Raw) (text string, isText bool) {
	block, _ := protocol.ParseObject(raw)
	return block.Text("text"), block.Text("type") == "text"
}

// TextBlock gives a content block that holds a text.
func TextBlock[T ~string | ~[]byte](text T) protocol.Raw {
	list := textContent(text)
	return list[1 : len(list)-1]
}
