package httpstep

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/expr"
	"mcpproxy/internal/budget"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
	"mcpproxy/upstream/rest"
)

// bodyWriter gives a request's body and its media type, or nil for no body.
type bodyWriter func(r *engine.Runner) (body []byte, mediaType string, err error)

// requestBody compiles whichever body a step has. It gives nil for none.
func requestBody(n *template.Names, decl *config.HTTPStep) bodyWriter {
	switch {
	case decl.JSON != nil:
		return writer(jsonBody, n.Compile(decl.JSON))
	case decl.Form != nil:
		form := n.Compile(decl.Form)
		return chargedAfter(func(r *engine.Runner) ([]byte, string, error) {
			pairs, err := pairsOf(r, form, url.QueryEscape)
			return []byte(joinPairs(pairs)), "application/x-www-form-urlencoded", err
		})
	case decl.Multipart != nil:
		form := n.Compile(decl.Multipart)
		files := fileFields(form)
		return chargedAfter(func(r *engine.Runner) ([]byte, string, error) { return multipartBody(r, form, files) })
	case decl.XML != nil:
		before := len(n.Problems)
		document := n.Compile(decl.XML)
		if len(n.Problems) == before {
			n.Check(document.Pos, document.CheckXML())
		}
		return chargedAfter(writer(xmlBody, document))
	case decl.Body != nil:
		raw := n.Compile(decl.Body)
		checkRawBody(n, raw, decl)
		return writer(rawBody, raw)
	}
	return nil
}

func writer(write func(*engine.Runner, *template.Template) ([]byte, string, error), t *template.Template) bodyWriter {
	return func(r *engine.Runner) ([]byte, string, error) { return write(r, t) }
}

// chargedAfter charges for a body whose size is not known until it is written.
func chargedAfter(write bodyWriter) bodyWriter {
	return func(r *engine.Runner) ([]byte, string, error) {
		body, mediaType, err := write(r)
		if err == nil {
			err = budget.Charge(r.Ctx, len(body))
		}
		return body, mediaType, err
	}
}

// unlessEmpty gives a writer that sends no body in place of a JSON object or a form with no fields.
func unlessEmpty(write bodyWriter) bodyWriter {
	return func(r *engine.Runner) ([]byte, string, error) {
		body, mediaType, err := write(r)
		if len(body) == 0 || string(body) == "{}" || strings.HasPrefix(mediaType, "multipart/") && !bytes.Contains(body, []byte("Content-Disposition")) {
			return nil, "", err
		}
		return body, mediaType, err
	}
}

// labelBody gives a body its media type, or puts its text into the charset of the Content-Type that the config gives it.
func labelBody(r *engine.Runner, req *upstream.HTTPRequest, mediaType string) (err error) {
	switch configured := req.Header["Content-Type"]; {
	case mediaType == "":
	// A multipart body's type holds its boundary, so no header of the config can stand in for it.
	case configured == nil || strings.HasPrefix(mediaType, "multipart/"):
		req.Header["Content-Type"] = []string{mediaType}
	case mediaType == octetStream:
		req.Header["Content-Type"] = []string{mediaTypeFor(req.Body, configured[0])}
	default:
		if req.Body, err = rest.Transcode(req.Body, configured[0], mediaType == "application/x-www-form-urlencoded"); err != nil {
			return r.InvalidParams(err)
		}
	}
	return nil
}

// checkRawBody refuses to mix values, unescaped, into text that has a syntax.
func checkRawBody(n *template.Names, raw *template.Template, decl *config.HTTPStep) {
	declared := ""
	for _, e := range decl.Headers {
		if strings.EqualFold(e.Key, "Content-Type") && e.Value != nil {
			declared = strings.ToLower(e.Value.Text)
		}
	}
	for _, syntax := range []string{"json", "xml", "form"} {
		if raw.Mixed() && strings.Contains(declared, syntax) && !strings.Contains(declared, "ndjson") {
			n.Hint(raw.Pos, "values in body are not escaped, so a caller could change the document around them",
				fmt.Sprintf("write it under %s, which escapes each value; a Content-Type in headers still applies", syntax))
			return
		}
	}
}

func jsonBody(r *engine.Runner, t *template.Template) ([]byte, string, error) {
	v, present, err := t.Lookup(r.Scope)
	if err != nil || !present {
		return nil, "", t.At(err)
	}
	if err := budget.Charge(r.Ctx, budget.EncodedSize(r.Ctx, v)); err != nil {
		return nil, "", err
	}
	body, err := t.JSON(v)
	return body, "application/json", err
}

func xmlBody(r *engine.Runner, t *template.Template) ([]byte, string, error) {
	body, err := t.XML(r.Scope)
	if unfit, ok := errors.AsType[expr.NotXMLError](err); ok {
		return nil, "", r.InvalidParams(unfit)
	}
	return body, "text/xml; charset=utf-8", t.At(err)
}

func rawBody(r *engine.Runner, t *template.Template) ([]byte, string, error) {
	v, err := t.Value(r.Scope)
	if _, asIs := v.([]byte); err == nil && !asIs {
		err = budget.Charge(r.Ctx, budget.EncodedSize(r.Ctx, v))
	}
	if err != nil {
		return nil, "", err
	}
	switch v := v.(type) {
	case nil:
		return nil, "", nil
	case []byte:
		return v, octetStream, nil
	case map[string]any:
		if len(v) == 0 {
			return nil, "", nil // its base64 was left out
		}
		if text, ok := v["base64"].(string); ok && len(v) == 1 {
			body, err := fromBase64(r, "the body", text)
			return body, octetStream, err
		}
		return nil, "", t.At(errors.New("body must be text, bytes or {base64: TEXT}; to send a map, use json"))
	}
	text, err := expr.Text(v)
	return []byte(text), "text/plain; charset=utf-8", t.At(err)
}

func fromBase64(r *engine.Runner, what, text string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		return nil, r.InvalidParams(fmt.Errorf("%s is not valid base64", what))
	}
	return data, nil
}

// pairsOf gives nothing for a template that was not written.
func pairsOf(r *engine.Runner, t *template.Template, escape func(string) string) ([]expr.Pair, error) {
	if t == nil {
		return nil, nil
	}
	pairs, err := t.Pairs(r.Scope, escape)
	if errors.Is(err, expr.ErrNameTaken) {
		return nil, r.InvalidParams(err)
	}
	return pairs, t.At(err)
}

// encodeQuery writes a map as the query of a URL.
func encodeQuery(r *engine.Runner, query *template.Template) (string, error) {
	pairs, err := pairsOf(r, query, expr.EscapeQuery)
	return joinPairs(pairs), err
}

func joinPairs(pairs []expr.Pair) string {
	var out strings.Builder
	for i, p := range pairs {
		if i > 0 {
			out.WriteByte('&')
		}
		out.WriteString(p.Name)
		out.WriteByte('=')
		out.WriteString(p.Value)
	}
	return out.String()
}

func asIs(text string) string { return text }

// keysOf gives the names that a map has, even those whose value is nil or absent.
func keysOf(r *engine.Runner, t *template.Template) ([]string, error) {
	v, err := t.Value(r.Scope)
	fields, _ := v.(map[string]any)
	return append(slices.Collect(maps.Keys(fields)), t.Keys()...), err
}

// setCookies adds cookies in place of forwarded ones with their names. Those that the upstream's headers set win.
func (s *step) setCookies(r *engine.Runner, header http.Header, cookies []expr.Pair) error {
	var pairs []string
	for _, m := range cookies {
		cookie := &http.Cookie{Name: m.Name, Value: m.Value}
		if cookie.Valid() != nil {
			return r.InvalidParams(fmt.Errorf(`the cookie %s can hold only printable ASCII, and no quote, ";" or backslash`, m.Name))
		}
		// net/http would quote a value with a comma too, and a server that splits a list would keep the quotes.
		pair := m.Name + "=" + m.Value
		if strings.Contains(m.Value, " ") {
			pair = cookie.String()
		}
		pairs = append(pairs, pair)
	}
	var configured []string
	if pairs != nil && slices.ContainsFunc(s.backend.Decl.Headers.Keys(), func(name string) bool { return strings.EqualFold(name, "Cookie") }) {
		configured = upstream.Cookies(header)
	}
	upstream.SetCookies(header, pairs)
	upstream.SetCookies(header, configured)
	return nil
}
