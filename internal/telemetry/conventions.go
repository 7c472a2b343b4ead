package telemetry

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/upstream"
)

// This file has what OpenTelemetry's conventions for MCP say of a span's name, attributes and status.
// https://github.com/open-telemetry/semantic-conventions-genai/blob/main/docs/gen-ai/mcp.md

// toolError is the error.type of a result with isError.
const toolError = "tool_error"

// describeMethod gives a span's name and attributes. Target is the name of its tool or prompt, or "" if that is unknown.
func (t *Tracer) describeMethod(method, target string) (string, []attribute.KeyValue) {
	name := t.spanText(method)
	attributes := []attribute.KeyValue{attribute.String("mcp.method.name", name)}
	var targetKey attribute.Key
	switch method {
	case protocol.MethodCallTool:
		targetKey, attributes = "gen_ai.tool.name", append(attributes, attribute.String("gen_ai.operation.name", "execute_tool"))
	case protocol.MethodGetPrompt:
		targetKey = "gen_ai.prompt.name"
	}
	if targetKey == "" || target == "" {
		return name, attributes
	}
	target = t.spanText(target)
	return name + " " + target, append(attributes, targetKey.String(target))
}

// describeCall gives the name and attributes of a call's span. A name that only the caller chose is never part of the span's.
func (t *Tracer) describeCall(route *routes.Route, asked string, req *routes.Request) (string, []attribute.KeyValue) {
	label := labelOf(route)
	name, attributes := t.describeMethod(req.Method, asked)
	switch {
	case label.kind == protocol.Trigger:
		name = t.spanText(req.Method + " " + label.name)
	case label.kind == protocol.Method, label.kind == protocol.Notification:
		name = t.spanText(label.name)
	case route != nil:
	case req.Method == protocol.MethodCallTool, req.Method == protocol.MethodGetPrompt, req.Method == protocol.MethodReadResource:
		name = req.Method
	default:
		name = string(label.kind)
	}
	add := func(key, value string) {
		if value != "" {
			attributes = append(attributes, attribute.String(key, t.spanText(value)))
		}
	}
	add("mcpproxy.route", label.name)
	add("enduser.id", req.Caller.Name())
	add("mcp.protocol.version", req.Version)
	add("mcp.session.id", sessionDigest(req.Session))
	add("jsonrpc.request.id", idText(req.ID))
	switch {
	case label.kind == protocol.Trigger:
	case req.Header == nil:
		add("network.transport", "pipe")
	default:
		add("network.transport", "tcp")
		add("network.protocol.name", "http")
	}
	// The variables in any other URI are params.
	if label.kind == protocol.Resource && label.name == asked {
		add("mcp.resource.uri", asked)
	}
	return name, attributes
}

// sessionDigest stands for a session's id, which may be all that it takes to use the session.
func sessionDigest(id string) string {
	if id == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:16])
}

func idText(id protocol.Raw) string {
	if id.Kind() == '"' {
		return protocol.Object{{Name: "id", Value: id}}.Text("id")
	}
	return string(id)
}

// callFailure notes a call's error code on its span, and gives its error.type, or "" if the server has not failed.
func callFailure(span trace.Span, method string, result routes.Result, problem *protocol.Error) string {
	if problem == nil {
		if result.Failure != nil {
			span.SetAttributes(attribute.Int("mcpproxy.error.code", result.Failure.Code))
			return toolError
		}
		return resultFailure(method, result.Fields)
	}
	code := noteCode(span, problem)
	switch problem.Code {
	case protocol.CodeParse, protocol.CodeInvalidRequest, protocol.CodeMethodNotFound, protocol.CodeInvalidParams, protocol.CodeResourceNotFound:
		return "" // the caller's mistake
	}
	return code
}

// requestFailure is callFailure for a request to an MCP upstream, for which every error counts.
func requestFailure(span trace.Span, method string, result *upstream.Result, err error) string {
	if answer, ok := errors.AsType[*protocol.Error](err); ok {
		return noteCode(span, answer)
	}
	if failure, ok := errors.AsType[*upstream.Error](err); ok && failure.Status >= 400 {
		return strconv.Itoa(failure.Status)
	}
	if err != nil || result == nil {
		return failureLabel(nil, err)
	}
	return resultFailure(method, result.Fields)
}

func resultFailure(method string, fields protocol.Object) string {
	if method == protocol.MethodCallTool && fields.True("isError") {
		return toolError
	}
	return ""
}

func noteCode(span trace.Span, problem *protocol.Error) string {
	code := strconv.Itoa(problem.Code)
	span.SetAttributes(attribute.String("rpc.response.status_code", code))
	return code
}
