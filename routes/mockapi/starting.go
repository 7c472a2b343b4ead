package mockapi

import (
	"regexp"
	"strings"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// These match plain names.
var (
	createdFields = regexp.MustCompile(`^(date|time)?(created?|creation|inserted)(at|on|date|time|timestamp)?$`)
	updatedFields = regexp.MustCompile(`^(date|time|last)?(updated?|modified)(at|on|date|time|timestamp)?$`)
)

// startingFields gives an example as a new thing would be: nothing is closed, counted or attached yet.
func (c *call) startingFields(f valueSchema) map[string]any {
	fields, body := f.exampleFields(c.Rand), c.op.Body
	if inner := fieldNamed(body, plain(c.op.wrapper)); inner != nil && c.op.wrapper != "" {
		body = inner
	}
	for _, name := range schema.Distinct(append(f.names(), keysOf(fields)...)) {
		c.startField(f, fields, name, fieldNamed(body, plain(name)))
	}
	c.stamp(f, fields, createdFields)
	c.stamp(f, fields, updatedFields)
	return fields
}

// startField sets one field. Settable is the request's field of that name, or nil.
func (c *call) startField(f valueSchema, fields map[string]any, name string, settable *config.Shape) {
	field := f.field(name)
	if v, err := protocol.Decode(field.keyword("default")); err == nil && f.setFirst(fields, name, v) {
		return
	}
	if settable != nil && settable.Default != "" {
		v, err := protocol.Decode([]byte(settable.Default))
		if err == nil && f.setFirst(fields, name, v) || f.setFirst(fields, name, settable.Default) {
			return
		}
	}
	word := plain(name)
	if createdFields.MatchString(word) || updatedFields.MatchString(word) || isOneOf(name, idFields+" "+nameFields+" "+numberFields+" user owner author creator") {
		return
	}
	switch v := fields[name].(type) {
	case nil:
		if field.isList() {
			f.setFirst(fields, name, []any{})
		}
	case bool:
		f.setFirst(fields, name, isOneOf(name, "ok success active isactive enabled isenabled valid"))
	case []any:
		f.setFirst(fields, name, []any{})
	case map[string]any:
		switch {
		case len(field.names()) == 0:
			f.setFirst(fields, name, map[string]any{})
		case settable != nil || field.isNullable() || word == "parent" || c.isPostedKind(word):
			f.unset(fields, name)
		}
	case string:
		_, err := time.Parse(time.RFC3339, v)
		switch {
		case word == "state":
			f.setFirst(fields, name, "open", "opened", "active", "new", "pending")
		case word == "status":
			f.setFirst(fields, name, "active", "open", "new", "available", "placed", "pending")
		case err == nil, field.keyword("enum") != nil && field.admits(schema.NullType):
			f.unset(fields, name)
		case field.isNullable():
			fields[name] = nil
		case settable != nil && field.format() == "" && !strings.HasPrefix(word, "default"):
			f.setFirst(fields, name, "")
		}
	default:
		if !endsIn(word, "id", "version") {
			f.setFirst(fields, name, 0)
		}
	}
}

// isPostedKind reports whether a plain name is that of a kind which callers make. A new thing is tied to none of those.
func (s *Service) isPostedKind(name string) bool {
	for _, k := range s.kinds {
		if k.posted && plain(k.name) == name {
			return true
		}
	}
	return false
}

// stamp puts the time of the call in the fields with such names.
func (c *call) stamp(f valueSchema, fields map[string]any, names *regexp.Regexp) {
	if c.Now.IsZero() {
		return
	}
	for name := range fields {
		if names.MatchString(plain(name)) {
			f.setFirst(fields, name, c.Now.UTC().Format(time.RFC3339), c.Now.UTC().Format(time.DateOnly), int(c.Now.Unix()))
		}
	}
}
