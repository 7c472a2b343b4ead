package engine

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"mcpproxy/expr"
	"mcpproxy/internal/auth"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/template"
)

// BindNames gives values to those of the built-in names that are read.
func (inv *Invocation) BindNames(scope *expr.Scope, reads *template.Reads) {
	if reads.Params {
		scope.Set("params", inv.Input.Value)
	}
	if reads.Request {
		scope.Set("request", inv.requestValue())
	}
	if reads.Client {
		scope.Set("client", clientValue(inv.Client))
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
	names := map[string]any{"request": inv.requestValue(), "client": clientValue(inv.Client), "caller": inv.Caller.value()}
	for _, path := range reads.Paths {
		if slices.Equal(path, SubjectTokenPath()) {
			values = append(values, inv.SubjectToken())
		} else if template.AboutCaller(path) {
			values = append(values, valueAt(names, path))
		}
	}
	return values
}

// valueAt walks a path as far as it leads through maps.
func valueAt(v any, path []string) any {
	for _, name := range path {
		fields, ok := v.(map[string]any)
		if !ok {
			break
		}
		v = fields[name]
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
func (inv *Invocation) requestValue() map[string]any {
	meta, _ := inv.Meta.Map() // parsed once already, at the edge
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

func clientValue(client protocol.Client) map[string]any {
	info, _ := protocol.ParseObject(client.Info)
	capabilities, err := protocol.Decode(client.Capabilities)
	if err != nil {
		capabilities = map[string]any{}
	}
	return map[string]any{"name": info.Text("name"), "version": info.Text("version"), "capabilities": capabilities}
}

func (c Caller) value() map[string]any {
	claims := c.Claims
	if claims == nil {
		claims = map[string]any{}
	}
	return map[string]any{"id": c.Name(), "scopes": protocol.Items(c.Scopes), "claims": claims}
}
