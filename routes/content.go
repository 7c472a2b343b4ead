package routes

import (
	"cmp"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"mcpproxy/internal/protocol"
)

func (rt *Route) dressTool(a *answer, name string) (Result, error) {
	if raw, ok := a.value.(protocol.Raw); ok && raw.Kind() == '"' {
		a.value, _ = protocol.Unquote(raw)
	}
	var content protocol.Raw
	switch v := a.value.(type) {
	case string:
		content = textContent(v)
	case []byte:
		content = protocol.List([]protocol.Raw{binaryContent(v, rt.mediaType(a, v), "mcpproxy://tools/"+url.PathEscape(name))})
	}
	if content != nil && rt.Result == nil {
		return Result{Fields: protocol.Object{{Name: "content", Value: content}}}, nil
	}
	structured, ok := a.value.(protocol.Raw)
	if !ok {
		var err error
		if structured, err = a.from.json(a.value); err != nil {
			return Result{}, err
		}
	}
	if rt.wraps(a.value) {
		structured = protocol.Object{{Name: "result", Value: structured}}.Raw()
	}
	if content == nil {
		content = textContent(structured)
	}
	return Result{Fields: protocol.Object{{Name: "content", Value: content}, {Name: "structuredContent", Value: structured}}}, nil
}

// textContent gives a content list that holds one text.
func textContent[T ~string | ~[]byte](text T) protocol.Raw {
	content := append(make([]byte, 0, len(text)+len(text)/4+40), `[{"type":"text","text":`...)
	return append(protocol.AppendString(content, text), "}]"...)
}

// mediaType is what the route, the upstream or the bytes themselves say that they are.
func (rt *Route) mediaType(a *answer, data []byte) string {
	if rt.Decl != nil && rt.Decl.MimeType != "" {
		return rt.Decl.MimeType
	}
	if a.reply != nil && a.reply.body.MediaType != "" && a.reply.body.MediaType != "application/octet-stream" {
		return a.reply.body.MediaType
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

// errorResult is a failure as a tool reports it, for the model to read.
func errorResult(e *protocol.Error, withData bool) Result {
	text := e.Message
	if withData && e.Data != nil {
		text += "\n" + string(e.Data)
	}
	return Result{Failure: e, Fields: protocol.Object{{Name: "content", Value: textContent(text)}, {Name: "isError", Value: protocol.Raw("true")}}}
}

// contentText joins the texts of a tool's result.
func contentText(result protocol.Object) string {
	var texts []string
	for _, raw := range result.List("content") {
		if block, err := protocol.ParseObject(raw); err == nil && block.Text("text") != "" {
			texts = append(texts, block.Text("text"))
		}
	}
	return strings.Join(texts, "\n")
}

func (rt *Route) dressResource(a *answer, uri string) (Result, error) {
	contents := protocol.Object{}.WithText("uri", uri)
	if data, ok := a.value.([]byte); ok {
		blob, err := protocol.Marshal(data)
		contents = contents.WithText("mimeType", rt.mediaType(a, data)).With("blob", blob)
		return Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
	}
	text, mediaType, err := a.text()
	contents = contents.WithText("mimeType", cmp.Or(rt.Decl.MimeType, mediaType)).With("text", text)
	return Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
}

// text gives the answer as a JSON string: text as it is, and anything else as its JSON.
func (a *answer) text() (text protocol.Raw, mediaType string, err error) {
	switch v := a.value.(type) {
	case string:
		mediaType = "text/plain"
		if a.reply != nil {
			mediaType = cmp.Or(a.reply.body.MediaType, mediaType)
		}
		return protocol.Quote(v), mediaType, nil
	case protocol.Raw:
		return protocol.AppendString(nil, v), "application/json", nil
	}
	raw, err := a.from.json(a.value)
	return protocol.AppendString(nil, raw), "application/json", err
}

func (rt *Route) dressPrompt(a *answer, name string) (_ Result, err error) {
	content := protocol.Object{}.WithText("type", "text")
	var block protocol.Raw
	if data, ok := a.value.([]byte); ok {
		block = binaryContent(data, rt.mediaType(a, data), "mcpproxy://prompts/"+url.PathEscape(name))
	} else if block, _, err = a.text(); err == nil {
		block = content.With("text", block).Raw()
	}
	message := protocol.Object{}.WithText("role", "user").With("content", block).Raw()
	return Result{Fields: protocol.Object{}.WithText("description", rt.Decl.Description).With("messages", protocol.List([]protocol.Raw{message}))}, err
}
