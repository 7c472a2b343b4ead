package routes

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"mcpproxy/config"
	"mcpproxy/expr"
	"mcpproxy/upstream"
	"mcpproxy/upstream/rest"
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
		form, files := n.template(decl.Multipart), fileFields(decl.Multipart)
		return func(r *run) ([]byte, string, error) { return form.multipartBody(r, files) }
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

// labelBody gives a body its media type, or puts its text into the charset of the Content-Type that the config gives it.
func (r *run) labelBody(req *upstream.HTTPRequest, mediaType string) (err error) {
	switch configured := req.Header["Content-Type"]; {
	case mediaType == "":
	// A multipart body's type holds its boundary, so no header of the config can stand in for it.
	case configured == nil || strings.HasPrefix(mediaType, "multipart/"):
		req.Header["Content-Type"] = []string{mediaType}
	case mediaType != "application/octet-stream":
		if req.Body, err = rest.Transcode(req.Body, configured[0], mediaType == "application/x-www-form-urlencoded"); err != nil {
			return r.unsendable(err)
		}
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
