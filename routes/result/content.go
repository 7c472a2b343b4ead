package result

import (
	"cmp"
	"encoding/base64"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// textStart and textEnd stand around the one text of a content list.
const textStart, textEnd = `[{"type":"text","text":`, "}]"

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

// binaryContent gives a content list that holds bytes: as an image, audio, or else a resource with the given URI.
func binaryContent(data []byte, mediaType, uri string) protocol.Raw {
	label := string(protocol.Quote(mediaType))
	start, end := `[{"type":"resource","resource":{"uri":`+string(protocol.Quote(uri))+`,"mimeType":`+label+`,"blob":"`, `"}}]`
	if kind, _, _ := strings.Cut(mediaType, "/"); kind == "image" || kind == "audio" {
		start, end = `[{"type":"`+kind+`","data":"`, `","mimeType":`+label+"}]"
	}
	content := make([]byte, 0, len(start)+base64.StdEncoding.EncodedLen(len(data))+len(end))
	return append(base64.StdEncoding.AppendEncode(append(content, start...), data), end...)
}

func (f Format) ofResource(ret *engine.Return, uri string) (engine.Result, error) {
	contents := protocol.Object{}.WithText("uri", uri)
	f.MimeType = cmp.Or(f.MimeTypes[uri], f.MimeType)
	if data, ok := ret.Value.([]byte); ok {
		blob, err := protocol.Marshal(data)
		contents = contents.WithText("mimeType", f.mediaType(ret, data)).With("blob", blob).With("_meta", f.Meta)
		return engine.Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
	}
	text, mediaType, err := valueText(ret)
	contents = contents.WithText("mimeType", cmp.Or(f.MimeType, mediaType)).With("text", text).With("_meta", f.Meta)
	return engine.Result{Fields: protocol.Object{{Name: "contents", Value: protocol.List([]protocol.Raw{contents.Raw()})}}}, err
}

// withMeta puts the resource's meta on each of a whole result's contents that has none.
func (f Format) withMeta(result protocol.Object) protocol.Object {
	if f.Meta == nil {
		return result
	}
	contents := result.List("contents")
	for i, raw := range contents {
		if item, err := protocol.ParseObject(raw); err == nil && item.Get("_meta") == nil {
			contents[i] = item.With("_meta", f.Meta).Raw()
		}
	}
	return result.With("contents", protocol.List(contents))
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
		block = block[1 : len(block)-1]
	} else if block, _, err = valueText(ret); err == nil {
		block = protocol.Object{}.WithText("type", "text").With("text", block).Raw()
	}
	message := protocol.Object{}.WithText("role", "user").With("content", block).Raw()
	return engine.Result{Fields: protocol.Object{}.WithText("description", f.Description).With("messages", protocol.List([]protocol.Raw{message}))}, err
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
