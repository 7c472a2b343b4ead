package template

import (
	"mcpproxy/expr"
	"mcpproxy/internal/schema"
)

// ClosedShape is a map with these fields and no others.
func ClosedShape(fields ...string) *expr.Shape {
	shape := &expr.Shape{Fields: map[string]*expr.Shape{}, Closed: true}
	for _, name := range fields {
		shape.Fields[name] = nil
	}
	return shape
}

// FieldsShape is what a schema says of a map, or nil if that is nothing.
func FieldsShape(fields []schema.Field, closed bool) *expr.Shape {
	if len(fields) == 0 && !closed {
		return nil
	}
	shape := &expr.Shape{Fields: map[string]*expr.Shape{}, Closed: closed}
	for _, f := range fields {
		shape.Fields[f.Name] = FieldsShape(f.Fields, f.Closed)
	}
	return shape
}

// MessageShape is a request or a reply, which has headers and these other fields.
func MessageShape(fields ...string) *expr.Shape {
	shape := ClosedShape(fields...)
	shape.Fields["headers"] = &expr.Shape{LowerCase: true}
	return shape
}

// ResponseShape is an upstream's reply as expressions see it.
func ResponseShape() *expr.Shape { return MessageShape("status", "body") }

// ErrorShape is an error as expressions see it.
func ErrorShape() *expr.Shape { return ClosedShape("code", "message", "data") }
