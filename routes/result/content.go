package result

import (
	"cmp"
	"mime"
	"net/http"
	"net/url"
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
		content = protocol.List([]protocol.Raw{binaryContent(v, f.mediaType(ret, v), "mcpproxy://tools/"+url.PathEscape(name))})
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

// textStart and textEnd stand around the one text of a content list.
const textStart, textEnd = `[{"type":"text","text":`, "}]"

// ofText is the result of a tool that passes on a text. A large one is copied only once.
func ofText(text []byte) engine.Result {
	content := textContent(text)
	quoted := content[len(textStart) : len(content)-len(textEnd)]
	return engine.Result{Fields: protocol.Object{{Name: "content", Value: content}}, Value: quoted, HasValue: true, PassedBody: text}
}

// textContent gives a content list that holds one text.
func textContent[T ~string | ~[]byte](text T) protocol.Raw {
	content := append(make([]byte, 0, len(text)+len(text)/4+40), textStart...)
	return append(protocol.AppendString(content, text), textEnd...)
}

// mediaType is what the route, the upstream or the bytes themselves say that they are.
func (f Format) mediaType(ret *engine.Return, data []byte) string {
	if f.MimeType != "" {
		return f.MimeType
	}
	if ret.Reply != nil && ret.Reply.Body.MediaType != "" && ret.Reply.Body.MediaType != "application/octet-stream" {
		return ret.Reply.Body.MediaType
	}
	sniffed, _, _ := mime.ParseMediaType(http.DetectContentType(data))
	return strings.Replace(sniffed, "audio/wave", "audio/wav", 1)
}

// binaryContent gives bytes as an image, audio, or else a resource with the given URI.
func binaryContent(data []byte, mediaType, uri string) protocol.Raw {
	encoded, _ := protocol.Marshal(data) // bytes always encode
	kind, _, _ := strings.Cut(mediaType, "/")
	if kind == "image" || kind == "audio" {
		return protocol.Object{}.WithText("type", kind).With("data", encoded).WithText("mimeType", mediaType).Raw()
	}
	resource := protocol.Object{}.WithText("uri", uri).WithText("mimeType", mediaType).With("blob", encoded)
	return protocol.Object{}.WithText("type", "resource").With("resource", resource.Raw()).Raw()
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

func (f Format) ofResource(ret *engine.Return, uri string) (engine.Result, error) {
	contents := protocol.Object{}.WithText("uri", uri)
	if data, ok := ret.Value.([]byte); ok {
		blob, err := protocol.Marshal(data)
		contents = contents.WithText("mimeType", f.mediaType(ret, data)).With("blob", blob)
		return engine.Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
	}
	text, mediaType, err := valueText(ret)
	contents = contents.WithText("mimeType", cmp.Or(f.MimeType, mediaType)).With("text", text)
	return engine.Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
}

// valueText gives the value as a JSON string: text as it is, and anything else as its JSON.
func valueText(ret *engine.Return) (text protocol.Raw, mediaType string, err error) {
	switch v := ret.Value.(type) {
	case string:
		mediaType = "text/plain"
		if ret.Reply != nil {
			mediaType = cmp.Or(ret.Reply.Body.MediaType, mediaType)
		}
		return protocol.Quote(v), mediaType, nil
	case protocol.Raw:
		return protocol.AppendString(nil, v), "application/json", nil
	}
	raw, err := ret.From.JSON(ret.Value)
	return protocol.AppendString(nil, raw), "application/json", err
}

func (f Format) ofPrompt(ret *engine.Return, name string) (_ engine.Result, err error) {
	var block protocol.Raw
	if data, ok := ret.Value.([]byte); ok {
		block = binaryContent(data, f.mediaType(ret, data), "mcpproxy://prompts/"+url.PathEscape(name))
	} else if block, _, err = valueText(ret); err == nil {
		block = protocol.Object{}.WithText("type", "text").With("text", block).Raw()
	}
	message := protocol.Object{}.WithText("role", "user").With("content", block).Raw()
	return engine.Result{Fields: protocol.Object{}.WithText("description", f.Description).With("messages", protocol.List([]protocol.Raw{message}))}, err
}
