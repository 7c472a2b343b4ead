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

func (f Format) ofTool(a *engine.Answer, name string) (engine.Result, error) {
	if raw, ok := a.Value.(protocol.Raw); ok && raw.Kind() == '"' {
		a.Value, _ = protocol.Unquote(raw)
	}
	var content protocol.Raw
	switch v := a.Value.(type) {
	case string:
		content = textContent(v)
	case []byte:
		content = protocol.List([]protocol.Raw{binaryContent(v, f.mediaType(a, v), "mcpproxy://tools/"+url.PathEscape(name))})
	}
	if content != nil && f.Schema == nil {
		return engine.Result{Fields: protocol.Object{{Name: "content", Value: content}}}, nil
	}
	structured, ok := a.Value.(protocol.Raw)
	if !ok {
		var err error
		if structured, err = a.From.JSON(a.Value); err != nil {
			return engine.Result{}, err
		}
	}
	if f.wraps(a.Value) {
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
func (f Format) mediaType(a *engine.Answer, data []byte) string {
	if f.MimeType != "" {
		return f.MimeType
	}
	if a.Reply != nil && a.Reply.Body.MediaType != "" && a.Reply.Body.MediaType != "application/octet-stream" {
		return a.Reply.Body.MediaType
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

func (f Format) ofResource(a *engine.Answer, uri string) (engine.Result, error) {
	contents := protocol.Object{}.WithText("uri", uri)
	if data, ok := a.Value.([]byte); ok {
		blob, err := protocol.Marshal(data)
		contents = contents.WithText("mimeType", f.mediaType(a, data)).With("blob", blob)
		return engine.Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
	}
	text, mediaType, err := answerText(a)
	contents = contents.WithText("mimeType", cmp.Or(f.MimeType, mediaType)).With("text", text)
	return engine.Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
}

// answerText gives the answer as a JSON string: text as it is, and anything else as its JSON.
func answerText(a *engine.Answer) (text protocol.Raw, mediaType string, err error) {
	switch v := a.Value.(type) {
	case string:
		mediaType = "text/plain"
		if a.Reply != nil {
			mediaType = cmp.Or(a.Reply.Body.MediaType, mediaType)
		}
		return protocol.Quote(v), mediaType, nil
	case protocol.Raw:
		return protocol.AppendString(nil, v), "application/json", nil
	}
	raw, err := a.From.JSON(a.Value)
	return protocol.AppendString(nil, raw), "application/json", err
}

func (f Format) ofPrompt(a *engine.Answer, name string) (_ engine.Result, err error) {
	var block protocol.Raw
	if data, ok := a.Value.([]byte); ok {
		block = binaryContent(data, f.mediaType(a, data), "mcpproxy://prompts/"+url.PathEscape(name))
	} else if block, _, err = answerText(a); err == nil {
		block = protocol.Object{}.WithText("type", "text").With("text", block).Raw()
	}
	message := protocol.Object{}.WithText("role", "user").With("content", block).Raw()
	return engine.Result{Fields: protocol.Object{}.WithText("description", f.Description).With("messages", protocol.List([]protocol.Raw{message}))}, err
}
