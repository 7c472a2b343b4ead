package httpstep

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime/multipart"
	"net/textproto"
	"strings"
	"unicode"

	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// fileFields tells which fields of a form may be files or typed values: those for which the config itself writes such a
// map, in YAML or in an expression. The keys of a caller's map can't decide that.
func fileFields(form *template.Template) func(name string) bool {
	files := map[string]bool{}
	for name, value := range form.Fields() {
		files[name] = buildsPart(value)
	}
	computed := len(files) == 0 && buildsPart(form.Template)
	return func(name string) bool { return computed || files[name] }
}

func buildsPart(t *expr.Template) bool {
	return t.BuildsMapWith("base64", "content") || t.BuildsMapWith("value") && t.BuildsMapWith("content_type")
}

func multipartBody(r *engine.Runner, t *template.Template, files func(name string) bool) ([]byte, string, error) {
	v, err := t.Value(r.Scope)
	if err != nil || v == nil {
		return nil, "", err
	}
	fields, ok := v.(map[string]any)
	if !ok {
		return nil, "", t.At(fmt.Errorf("expected a map, got %s", protocol.TypeName(v)))
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	err = t.Order().Each(fields, func(name string, v any, _ *protocol.Order) error {
		if pairs, styled, err := t.StyledPairs(r.Scope, name); styled {
			for _, p := range pairs {
				err = cmp.Or(err, writePart(r, form, p.Name, &formPart{data: []byte(p.Value)}))
			}
			return err
		}
		mediaType := ""
		if files(name) {
			v, mediaType = typedValue(v)
		}
		values, isList := v.([]any)
		if !isList {
			values = []any{v}
		}
		for _, v := range values {
			var part *formPart
			if mediaType != "" {
				part, err = typedPart(v, mediaType)
			} else {
				part, err = partOf(r, name, v, files(name))
			}
			if part != nil && err == nil {
				err = writePart(r, form, name, part)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = form.Close()
	}
	return body.Bytes(), form.FormDataContentType(), err
}

// formPart is one part of a multipart form. A file has a filename.
type formPart struct {
	filename, mediaType string
	data                []byte
}

func writePart(r *engine.Runner, form *multipart.Writer, name string, part *formPart) error {
	if strings.ContainsFunc(name+part.filename+part.mediaType, unicode.IsControl) {
		return r.InvalidParams(errors.New("a form's field name, filename or content type can't hold a line break or a control character"))
	}
	// Quoted UTF-8 is what browsers send, and so what servers read; RFC 7578 forbids the filename* form.
	header := textproto.MIMEHeader{"Content-Disposition": {multipart.FileContentDisposition(name, part.filename)}}
	if part.filename == "" {
		header["Content-Disposition"][0] = strings.TrimSuffix(header["Content-Disposition"][0], `; filename=""`)
	}
	if part.mediaType != "" {
		header.Set("Content-Type", part.mediaType)
	}
	w, err := form.CreatePart(header)
	if err == nil {
		_, err = w.Write(part.data)
	}
	return err
}

// typedValue takes {value, content_type} apart. Anything else comes back as it is, with no media type.
func typedValue(v any) (_ any, mediaType string) {
	fields, _ := v.(map[string]any)
	value, given := fields["value"]
	if mediaType, _ = fields["content_type"].(string); mediaType != "" && given && len(fields) == 2 {
		return value, mediaType
	}
	return v, ""
}

// typedPart gives a part that is no file in a media type, or nil for nil. Text that is a JSON object or list already is not quoted.
func typedPart(v any, mediaType string) (*formPart, error) {
	if v == nil {
		return nil, nil
	}
	text, err := expr.Text(v)
	data := protocol.Raw(text)
	if _, isText := v.(string); isText && strings.Contains(mediaType, "json") && (!data.IsValid() || data.Kind() != '{' && data.Kind() != '[') {
		data = protocol.Quote(text)
	}
	return &formPart{mediaType: mediaType, data: data}, err
}

// partOf gives nil for a value that is left out.
func partOf(r *engine.Runner, name string, v any, file bool) (_ *formPart, err error) {
	fields, isMap := v.(map[string]any)
	data, isBytes := v.([]byte)
	switch {
	case v == nil:
		return nil, nil
	case isBytes:
		fields = map[string]any{"content": data}
	case isMap && (!file || !isFile(fields)):
		data, err = protocol.Marshal(v)
		return &formPart{mediaType: "application/json", data: data}, err
	case !isMap:
		text, err := expr.Text(v)
		return &formPart{data: []byte(text)}, err
	}
	text := func(key string) string { s, _ := fields[key].(string); return s }
	switch {
	case fields["base64"] != nil:
		data, err = fromBase64(r, "the file "+name, text("base64"))
	case fields["content"] != nil:
		var content string
		content, err = expr.Text(fields["content"])
		data = []byte(content)
	default:
		return nil, nil
	}
	return &formPart{filename: cmp.Or(text("filename"), name), mediaType: mediaTypeFor(data, text("content_type")), data: data}, err
}

// isFile reports whether a map has no keys but those of a file.
func isFile(fields map[string]any) bool {
	for key := range fields {
		if key != "filename" && key != "content_type" && key != "base64" && key != "content" {
			return false
		}
	}
	return true
}
