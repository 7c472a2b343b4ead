package engine

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"mcpproxy/expr"
	"mcpproxy/internal/auth"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/template"
)

// BindNames gives values to those of the built-in names that are read.
func (inv *Invocation) BindNames(scope *expr.Scope, reads *template.Reads) {
	if reads.Params {
		scope.Set("params", inv.Input.read())
	}
	if reads.Request {
		meta, _, err := budget.DecodeFields(scope.Context(), inv.Meta, reads.Parts.Field("request").Field("meta"))
		scope.Fail(err)
		scope.Set("request", inv.requestValue(meta))
	}
	if reads.Client {
		capabilities, _, err := budget.DecodeOnly(scope.Context(), capabilitiesOf(inv.Client), reads.Parts.Field("client").Field("capabilities"))
		scope.Fail(err)
		scope.Set("client", clientValue(inv.Client, capabilities))
	}
	if reads.Caller {
		scope.Set("caller", inv.Caller.value())
	}
	for name, v := range inv.Locals {
		scope.Set(name, v)
	}
}

// Evaluate gives the value of a template that is no part of a step, and so reads only what the invocation starts with.
func (inv *Invocation) Evaluate(ctx context.Context, t *template.Template, reads *template.Reads) (any, error) {
	bounded, cancel := inv.Clock.WithTimeout(ctx, DefaultTimeout)
	defer cancel()
	r := NewRunner(bounded, &Program{Reads: *reads}, inv)
	defer r.Release()
	return t.Value(r.Scope)
}

// CallerValues gives the parts of request, client and caller that are read. What is kept for a call depends on them.
func (inv *Invocation) CallerValues(reads *template.Reads) (values []any) {
	if !reads.VariesByCaller() {
		return nil
	}
	names := map[string]any{"request": inv.requestValue(inv.Meta.Raw()), "client": clientValue(inv.Client, capabilitiesOf(inv.Client)), "caller": inv.Caller.value()}
	for _, path := range reads.Paths {
		if slices.Equal(path, SubjectTokenPath()) {
			values = append(values, inv.SubjectToken())
		} else if template.AboutCaller(path) {
			values = append(values, valueAt(names, path))
		}
	}
	return values
}

// valueAt walks a path as far as it leads through objects. Long JSON stays undecoded.
func valueAt(v any, path []string) any {
	const longJSON = 16 << 10
	switch v := v.(type) {
	case map[string]any:
		if len(path) > 0 {
			return valueAt(v[path[0]], path[1:])
		}
	case protocol.Raw:
		if len(v) < longJSON {
			decoded, _ := protocol.Decode(v) // parsed once already, at the edge
			return valueAt(decoded, path)
		}
		if len(path) > 0 && v.Kind() == '{' {
			for name, field := range protocol.FieldsOf(v) {
				if name == path[0] {
					return valueAt(field, path[1:])
				}
			}
			return nil
		}
	}
	return v
}

// SubjectTokenPath stands, among what is read of a request, for SubjectToken. No expression can read it, but what
// is kept for a call depends on it like on any other part.
func SubjectTokenPath() []string { return []string{"request", "subject token"} }

// SubjectToken gives the token that may be traded for the caller, or "". An API key, which has no claims, is for
// the proxy alone.
func (inv *Invocation) SubjectToken() string {
	switch settings, caller := inv.Config.Auth, inv.Caller; {
	case caller.Token != "" && caller.Claims != nil:
		return caller.Token
	case caller.Token != "" || settings != nil && !settings.None:
		return ""
	}
	return auth.Bearer(inv.Header)
}

// requestValue leaves out the header with which the caller authenticated.
func (inv *Invocation) requestValue(meta any) map[string]any {
	headers := HeaderValue(inv.Header)
	for name, values := range inv.Header {
		if inv.Caller.TokenIn(values) {
			delete(headers, strings.ToLower(name))
		}
	}
	return map[string]any{"method": inv.Method, "name": inv.Name, "meta": meta, "headers": headers, "protocol_version": inv.Version}
}

// HeaderValue gives headers as expressions see them.
func HeaderValue(header http.Header) map[string]any {
	fields := make(map[string]any, len(header))
	for name, values := range header {
		fields[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return fields
}

func capabilitiesOf(client protocol.Client) protocol.Raw {
	if len(client.Capabilities) == 0 {
		return protocol.Raw("{}")
	}
	return client.Capabilities
}

func clientValue(client protocol.Client, capabilities any) map[string]any {
	info, _ := protocol.ParseObject(client.Info)
	return map[string]any{"name": info.Text("name"), "version": info.Text("version"), "capabilities": capabilities}
}

func (c Caller) value() map[string]any {
	claims := c.Claims
	if claims == nil {
		claims = map[string]any{}
	}
	return map[string]any{"id": c.Name(), "scopes": protocol.Items(c.Scopes), "claims": claims}
}
