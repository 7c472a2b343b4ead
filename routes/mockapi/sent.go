package mockapi

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// sentBody gives the request's body as a JSON value. One that has no fields, such as a file, is an empty object.
func (c *call) sentBody() (any, error) {
	mediaType, params, _ := mime.ParseMediaType(c.req.Header.Get("Content-Type"))
	switch {
	case len(c.req.Body) == 0:
	case strings.HasSuffix(mediaType, "json"):
		v, err := budget.Decode(c.things.ctx, c.req.Body)
		if _, noMemory := errors.AsType[*budget.Error](err); noMemory || c.things.ctx.Err() != nil {
			return nil, cmp.Or(c.things.ctx.Err(), err)
		}
		if err != nil {
			return nil, &refusal{[]int{http.StatusBadRequest, http.StatusUnprocessableEntity}, "the body is not JSON: " + err.Error()}
		}
		return v, nil
	case mediaType == "application/x-www-form-urlencoded":
		values, _ := url.ParseQuery(string(c.req.Body)) // a field that can't be read is left out
		return formFields(values), nil
	case mediaType == "multipart/form-data":
		return formFields(textParts(multipart.NewReader(bytes.NewReader(c.req.Body), params["boundary"]))), nil
	}
	return map[string]any{}, nil
}

func textParts(r *multipart.Reader) url.Values {
	values := url.Values{}
	for part, err := r.NextPart(); err == nil; part, err = r.NextPart() {
		if content, err := io.ReadAll(part); err == nil && part.FileName() == "" && utf8.Valid(content) {
			values.Add(part.FormName(), string(content))
		}
	}
	return values
}

// formFields reads names such as address[city] and tags[0] as objects and lists.
func formFields(values url.Values) map[string]any {
	fields := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		keys, into := strings.FieldsFunc(name, func(r rune) bool { return r == '[' || r == ']' }), fields
		if len(keys) == 0 {
			continue
		}
		for _, key := range keys[:len(keys)-1] {
			inner, ok := into[key].(map[string]any)
			if !ok {
				inner = map[string]any{}
			}
			into[key], into = inner, inner
		}
		var v any = values[name][0]
		if len(values[name]) > 1 {
			v = protocol.Items(values[name])
		} else if raw := protocol.Raw(values[name][0]); raw.Kind() == '{' && raw.IsValid() {
			v, _ = protocol.Decode(raw)
		}
		into[keys[len(keys)-1]] = v
	}
	for name, v := range fields {
		fields[name] = numberedAsLists(v)
	}
	return fields
}

// numberedAsLists turns each object whose keys are 0, 1, 2 and so on into a list.
func numberedAsLists(v any) any {
	fields, _ := v.(map[string]any)
	for name, field := range fields {
		fields[name] = numberedAsLists(field)
	}
	var items []any
	for i := 0; fields[strconv.Itoa(i)] != nil; i++ {
		items = append(items, fields[strconv.Itoa(i)])
	}
	if len(items) > 0 && len(items) == len(fields) {
		return items
	}
	return v
}

func (c *call) sentThing(k *kind) (map[string]any, error) {
	body, err := c.sentBody()
	if err != nil {
		return nil, err
	}
	return c.fieldsOf(k, body)
}

// fieldsOf gives what a body and the query say of a thing, under the thing's own names for its fields.
func (c *call) fieldsOf(k *kind, body any) (map[string]any, error) {
	f := k.schema()
	names := f.names()
	sent, _ := body.(map[string]any)
	wrapper := firstNamed(keysOf(sent), plain(c.op.wrapper)+" data "+c.op.path.noun())
	if inner, ok := sent[wrapper].(map[string]any); ok && !slices.Contains(names, wrapper) {
		sent = inner
	}
	fields := map[string]any{}
	for name, v := range formFields(c.query) {
		if own := firstNamed(names, plain(name)); own != "" && !mask.NamesCredential(name) {
			fields[own] = v
		}
	}
	for _, name := range keysOf(sent) {
		own := name
		if !slices.Contains(names, name) {
			own = cmp.Or(firstNamed(names, plain(name)), name)
		}
		fields[own] = sent[name]
	}
	// A request may say new_name or branch_name for the field name.
	for _, name := range keysOf(sent) {
		short := strings.TrimPrefix(strings.TrimPrefix(plain(name), "new"), c.op.path.noun())
		own, isField := firstNamed(names, short), firstNamed(names, plain(name)) != ""
		if own != "" && !isField && text(sent[name]) != "" && (fields[own] == nil || strings.HasPrefix(plain(name), "new")) {
			fields[own] = sent[name]
		}
	}
	for _, name := range keysOf(fields) {
		v, err := c.withReferences(name, f.field(name), fields[name])
		if err != nil {
			return nil, err
		}
		fields[name] = v
	}
	return fields, nil
}
