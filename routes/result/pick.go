package result

import (
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Pick gives a result of a method or a tool with only some fields of its value. Found is false if it had fields, and none of them.
func (f Format) Pick(got engine.Result, paths protocol.Paths) (_ engine.Result, found bool) {
	got.Memo, got.PassedBody = nil, nil
	structured := got.Fields.Get("structuredContent")
	switch {
	case f.Kind != protocol.Tool:
		picked, found := f.pickValue(&got, got.Fields.Raw(), paths)
		if picked != nil {
			got.Fields, _ = protocol.ParseObject(picked) // it is less of an object
		}
		return got, found
	case got.Fields.True("isError"):
		return got, true
	case structured == nil:
		return pickInTexts(got, paths)
	}
	picked, found := f.pickValue(&got, structured, paths)
	if picked == nil {
		return got, true
	}
	// Any of the texts may repeat the fields that are gone.
	others := slices.DeleteFunc(got.Fields.List("content"), func(block protocol.Raw) bool { _, isText := TextOf(block); return isText })
	got.Fields = got.Fields.With("structuredContent", picked).With("content", protocol.List(slices.Insert(others, 0, TextBlock(picked))))
	return f.WithNotes(got, got.Notes), found
}

// pickValue picks from the JSON that holds a result's value, and sets that value. It gives nil for one that has no fields.
func (f Format) pickValue(got *engine.Result, value protocol.Raw, paths protocol.Paths) (picked protocol.Raw, found bool) {
	inner := Wrapped(value)
	wrappedHere := inner != nil && (f.Schema != nil && !f.Schema.IsObject() || got.HasValue && f.wraps(got.Value))
	if wrappedHere {
		value = inner
	} else if inner != nil && f.Schema == nil {
		paths = PathsInWrapper(paths)
	}
	if value.Kind() != '{' && value.Kind() != '[' {
		return nil, true
	}
	picked, found = paths.Pick(value)
	got.Value, got.HasValue, got.From = picked, true, nil
	if wrappedHere {
		picked = protocol.Object{{Name: "result", Value: picked}}.Raw()
	}
	return picked, found
}

// pickInTexts picks from each text of a tool's result that is a JSON object or list. Many servers give JSON only as text.
func pickInTexts(got engine.Result, paths protocol.Paths) (_ engine.Result, found bool) {
	blocks, hadJSON := got.Fields.List("content"), false
	for i, block := range blocks {
		text, isText := TextOf(block)
		if value := protocol.Raw(text); isText && (value.Kind() == '{' || value.Kind() == '[') && value.IsValid() {
			picked, there := paths.Pick(value)
			blocks[i], hadJSON, found = TextBlock(picked), true, found || there
		}
	}
	if hadJSON {
		got.Fields, got.Value, got.HasValue = got.Fields.With("content", protocol.List(blocks)), nil, false
	}
	return got, found || !hadJSON
}

// Wrapped gives the value of an object whose only field is "result", or nil. That is how servers send what is no object.
func Wrapped(value protocol.Raw) protocol.Raw {
	if wrapper, _ := protocol.ParseObject(value); len(wrapper) == 1 {
		return wrapper.Get("result")
	}
	return nil
}

// PathsInWrapper gives the paths for an object whose only field is "result". Unless one of them names that field,
// they are meant for what it holds.
func PathsInWrapper(paths protocol.Paths) protocol.Paths {
	if inside, whole := paths.Below("result"); whole || inside != nil {
		return paths
	}
	return paths.Inside("result")
}
