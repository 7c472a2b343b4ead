package routes

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
	"unicode"

	"mcpproxy/config"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// bodyWriter gives a request's body and its media type, or nil for no body.
type bodyWriter func(r *run) (body []byte, mediaType string, err error)

// requestBody compiles whichever body a step has. It gives nil for none.
func (n *names) requestBody(decl *config.HTTPStep) bodyWriter {
	switch {
	case decl.JSON != nil:
		return n.template(decl.JSON).jsonBody
	case decl.Form != nil:
		form := n.template(decl.Form)
		return func(r *run) ([]byte, string, error) {
			text, err := encodeForm(r, form)
			return []byte(text), "application/x-www-form-urlencoded", err
		}
	case decl.Multipart != nil:
		return n.template(decl.Multipart).multipartBody
	case decl.XML != nil:
		before := len(n.problems)
		document := n.template(decl.XML)
		if len(n.problems) == before {
			n.check(document.pos, document.CheckXML())
		}
		return document.xmlBody
	case decl.Body != nil:
		raw := n.template(decl.Body)
		n.checkRawBody(raw, decl)
		return raw.rawBody
	}
	return nil
}

// checkRawBody refuses to mix values, unescaped, into text that has a syntax.
func (n *names) checkRawBody(raw *template, decl *config.HTTPStep) {
	declared := ""
	for _, e := range decl.Headers {
		if strings.EqualFold(e.Key, "Content-Type") && e.Value != nil {
			declared = strings.ToLower(e.Value.Text)
		}
	}
	for _, syntax := range []string{"json", "xml", "form"} {
		if raw.Mixed() && strings.Contains(declared, syntax) && !strings.Contains(declared, "ndjson") {
			n.hint(raw.pos, "values in body are not escaped, so a caller could change the document around them",
				fmt.Sprintf("write it under %s, which escapes each value; a Content-Type in headers still applies", syntax))
			return
		}
	}
}

func (t *template) jsonBody(r *run) ([]byte, string, error) {
	v, present, err := t.Lookup(r.scope)
	if err != nil || !present {
		return nil, "", t.at(err)
	}
	body, err := t.json(v)
	return body, "application/json", err
}

func (t *template) xmlBody(r *run) ([]byte, string, error) {
	body, err := t.XML(r.scope)
	if unfit, ok := errors.AsType[expr.NotXMLError](err); ok {
		return nil, "", r.unsendable(unfit)
	}
	return body, "text/xml; charset=utf-8", t.at(err)
}

func (t *template) rawBody(r *run) ([]byte, string, error) {
	v, err := t.eval(r)
	switch v := v.(type) {
	case nil:
		return nil, "", err
	case []byte:
		return v, "application/octet-stream", nil
	case map[string]any:
		if len(v) == 0 {
			return nil, "", nil // its base64 was left out
		}
		if text, ok := v["base64"].(string); ok && len(v) == 1 {
			body, err := r.fromBase64("the body", text)
			return body, "application/octet-stream", err
		}
		return nil, "", t.at(errors.New("body must be text, bytes or {base64: TEXT}; to send a map, use json"))
	}
	text, err := expr.Text(v)
	return []byte(text), "text/plain; charset=utf-8", t.at(err)
}

func (r *run) fromBase64(what, text string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return nil, r.unsendable(fmt.Errorf("%s is not valid base64", what))
	}
	return data, nil
}

func (t *template) multipartBody(r *run) ([]byte, string, error) {
	v, err := t.eval(r)
	if err != nil || v == nil {
		return nil, "", err
	}
	fields, ok := v.(map[string]any)
	if !ok {
		return nil, "", t.at(fmt.Errorf("expected a map, got %s", protocol.TypeName(v)))
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	err = t.Order().Each(fields, func(name string, v any, _ *protocol.Order) error {
		if pairs, styled, err := t.StyledPairs(r.scope, name); styled {
			for _, p := range pairs {
				err = cmp.Or(err, r.writePart(form, p.Name, p.Value))
			}
			return err
		}
		values, isList := v.([]any)
		if !isList {
			values = []any{v}
		}
		for _, v := range values {
			if err := r.writePart(form, name, v); err != nil {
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

func (r *run) writePart(form *multipart.Writer, name string, v any) error {
	part, err := r.formPart(name, v)
	if part == nil || err != nil {
		return err
	}
	if strings.ContainsFunc(name+part.filename+part.mediaType, unicode.IsControl) {
		return r.unsendable(errors.New("a form's field name, filename or content type can't hold a line break or a control character"))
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

// formPart gives nil for a value that is left out.
func (r *run) formPart(name string, v any) (_ *formPart, err error) {
	fields, isMap := v.(map[string]any)
	data, isBytes := v.([]byte)
	switch {
	case v == nil:
		return nil, nil
	case isBytes:
		fields = map[string]any{"content": data}
	case isMap && !isFile(fields):
		data, err = protocol.Marshal(v)
		return &formPart{mediaType: "application/json", data: data}, err
	case !isMap:
		text, err := expr.Text(v)
		return &formPart{data: []byte(text)}, err
	}
	text := func(key string) string { s, _ := fields[key].(string); return s }
	switch {
	case fields["base64"] != nil:
		data, err = r.fromBase64("the file "+name, text("base64"))
	case fields["content"] != nil:
		var content string
		content, err = expr.Text(fields["content"])
		data = []byte(content)
	default:
		return nil, nil
	}
	sniffed, _, _ := mime.ParseMediaType(http.DetectContentType(data))
	return &formPart{filename: cmp.Or(text("filename"), name), mediaType: cmp.Or(text("content_type"), sniffed), data: data}, err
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
