package result

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

func (f Format) ofTool(ret *engine.Return, name string) (_ engine.Result, err error) {
	if raw, ok := ret.Value.(protocol.Raw); ok && raw.Kind() == '"' {
		ret.Value, _ = protocol.Unquote(raw)
	}
	var content protocol.Raw
	switch v := ret.Value.(type) {
	case string:
		content = textContent(v)
	case []byte:
		content = binaryContent(v, f.mediaType(ret, v), "mcpproxy://tools/"+url.PathEscape(name))
	}
	if content != nil && f.Schema == nil {
		return engine.Result{Fields: protocol.Object{{Name: "content", Value: content}}}, nil
	}
	structured, ok := ret.Value.(protocol.Raw)
	if !ok {
		if structured, err = ret.From.JSON(ret.Value); err != nil {
			return engine.Result{}, err
		}
	}
	if f.wraps(ret.Value) {
		structured = protocol.Object{{Name: "result", Value: structured}}.Raw()
	}
	if content == nil {
		content = textContent(structured)
	}
	return engine.Result{Fields: protocol.Object{{Name: "content", Value: content}, {Name: "structuredContent", Value: structured}}}, nil
}

// WithNotes attaches notes, which may be nil, to a result whose content lacks them. A tool tells them in a last text block.
func (f Format) WithNotes(result engine.Result, notes *engine.Notes) engine.Result {
	result.Notes = notes
	if notes == nil || f.Kind != protocol.Tool {
		return result
	}
	content, last := result.Fields.Get("content"), textContent(notes.Text())
	if bytes.ContainsRune(content, '{') { // it has a block, and may be too large to parse for this
		last = slices.Concat(content[:len(content)-1], protocol.Raw(","), last[1:])
	}
	result.Fields = result.Fields.With("content", last)
	return result
}

// OfText is the result of a tool that says something in the proxy's own words.
func OfText(text string) engine.Result {
	return engine.Result{Fields: protocol.Object{{Name: "content", Value: textContent(text)}}}
}

// ofTextBody is the result of a tool that passes on a text. A large one is copied only once.
func ofTextBody(text []byte) engine.Result {
	content := textContent(text)
	quoted := content[len(textStart) : len(content)-len(textEnd)]
	return engine.Result{Fields: protocol.Object{{Name: "content", Value: content}}, Value: quoted, HasValue: true, PassedBody: text}
}

// textContent gives a content list that holds one text.
func textContent[T ~string | ~[]byte](text T) protocol.Raw {
	content := append(make([]byte, 0, quotedSize(len(text))+40), textStart...)
	return append(protocol.AppendString(content, text), textEnd...)
}

// OfError is a failure as a tool reports it, for the model to read.
func OfError(e *protocol.Error, withData bool) engine.Result {
	text := e.Message
	if withData && e.Data != nil {
		text += "\n" + string(e.Data)
	}
	return engine.Result{Failure: e, Fields: protocol.Object{{Name: "content", Value: textContent(text)}, {Name: "isError", Value: protocol.Raw("true")}}}
}

// Text joins the texts of a tool's result.
func Text(result protocol.Object) string {
	var texts []string
	for _, raw := range result.List("content") {
		if block, err := protocol.ParseObject(raw); err == nil && block.Text("text") != "" {
			texts = append(texts, block.Text("text"))
		}
	}
	return strings.Join(texts, "\n")
}
