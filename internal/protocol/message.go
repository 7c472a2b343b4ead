package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Message is a JSON-RPC request, notification or response. Its raw parts are slices of the bytes it was read from.
type Message struct {
	// ID is exactly as it was written; nil in a notification.
	ID Raw
	// Method is empty in a response.
	Method string
	// Params and Result are without their _meta, which is in Meta.
	Params Object
	Result Object
	Meta   Object
	Error  *Error
}

// IsRequest reports whether the message wants an answer.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports whether the message is an answer.
func (m *Message) IsResponse() bool { return m.Method == "" }

// ParseMessage reads what a client sent. It refuses repeated keys and bad Unicode, so that what is validated is
// what an upstream will read, and nesting beyond maxDepth. With an error, m.ID is set if the bytes hold one.
func ParseMessage(m *Message, data []byte, maxDepth int) *Error {
	problem := parseMessage(m, data, nil)
	// Far past the limit, the decoder gives up first.
	if (problem == nil || problem.Code == CodeParse) && tooDeep(data, maxDepth) {
		problem = Errorf(CodeInvalidRequest, "Invalid request: nested more than %d levels deep (server.limits.depth)", maxDepth)
	}
	if problem != nil {
		m.ID = FindID(data)
	}
	return problem
}

// ParseParams reads an object that came in no message, as strictly as ParseMessage does.
func ParseParams(data []byte, maxDepth int) (Object, error) {
	if tooDeep(data, maxDepth) {
		return nil, fmt.Errorf("nested more than %d levels deep (server.limits.depth)", maxDepth)
	}
	r := newReader(data, nil)
	defer r.release()
	params, err := r.object()
	if err == nil {
		err = r.end()
	}
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return params, nil
}

// ParseUpstreamMessage reads what a server sent, and lets repeated keys and lone surrogates through. Bytes that are not
// UTF-8 become U+FFFD. With an error, m.ID is set if the bytes hold one.
func ParseUpstreamMessage(m *Message, data []byte) error {
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	if problem := parseMessage(m, data, lenient); problem != nil {
		m.ID = FindID(data)
		return errors.New(problem.Message)
	}
	return nil
}

// messageParts is what parseMessage has to remember to check a message once all of it is read.
type messageParts struct {
	version, method, failure Raw
	hasResult                bool
	unknown                  string
	// notObject names a part that has to be an object and is not.
	notObject string
}

func parseMessage(m *Message, data []byte, opts []jsontext.Options) *Error {
	r := newReader(data, opts)
	defer r.release()
	var e messageParts
	err := r.members(func(name string) (err error) {
		switch name {
		case "jsonrpc":
			e.version, err = r.raw()
		case "id":
			m.ID, err = r.raw()
		case "method":
			e.method, err = r.raw()
		case "params":
			m.Params, err = r.paramsOrResult(m, &e, name)
		case "result":
			// A client's null may pass for an empty answer, but a server's would pass for success.
			e.hasResult = true
			if opts != nil && r.PeekKind() == 'n' {
				e.notObject = "result"
			}
			m.Result, err = r.paramsOrResult(m, &e, name)
		case "error":
			e.failure, err = r.raw()
		default:
			if !strings.EqualFold(e.unknown, "params") {
				e.unknown = name
			}
			err = r.SkipValue()
		}
		return err
	})
	if err == nil {
		err = r.end()
	}
	switch {
	case errors.Is(err, errNotObject):
		return Errorf(CodeInvalidRequest, "Invalid request: a message must be a JSON object")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return Errorf(CodeInvalidRequest, "Invalid request: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	case err != nil:
		return Errorf(CodeParse, "Parse error: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return e.check(m)
}

// paramsOrResult reads params or a result, and moves its _meta to the message. Null counts as left out.
func (r *reader) paramsOrResult(m *Message, e *messageParts, part string) (object Object, err error) {
	if !r.atObject(e, part) {
		return nil, r.SkipValue()
	}
	err = r.members(func(name string) (err error) {
		if name == "_meta" {
			if !r.atObject(e, part+"._meta") {
				return r.SkipValue()
			}
			m.Meta, err = r.object()
			return err
		}
		v, err := r.raw()
		if object == nil {
			object = make(Object, 0, 4)
		}
		object = append(object, Member{name, v})
		return err
	})
	return object, err
}

func (r *reader) atObject(e *messageParts, part string) bool {
	kind := r.PeekKind()
	if kind != '{' && kind != 'n' {
		e.notObject = strings.Clone(part)
	}
	return kind == '{'
}

func (e *messageParts) check(m *Message) *Error {
	invalid := func(format string, args ...any) *Error {
		return Errorf(CodeInvalidRequest, "Invalid request: %s", fmt.Sprintf(format, args...))
	}
	if version, _ := Unquote(e.version); version != "2.0" {
		return invalid(`"jsonrpc" must be "2.0"`)
	}
	if e.failure.Kind() == 'n' {
		e.failure = nil
	}
	if e.method == nil && e.failure != nil && m.ID.Kind() == 'n' {
		m.ID = nil
	}
	if m.ID != nil && !validID(m.ID) {
		return invalid(`"id" must be a string or an integer`)
	}
	switch {
	case e.method != nil:
		if m.Method, _ = Unquote(e.method); m.Method == "" {
			return invalid(`"method" must be a string that is not empty`)
		}
		if e.notObject != "" {
			return Errorf(CodeInvalidParams, "Invalid params for %s: %s must be an object", m.Method, e.notObject)
		}
		if strings.EqualFold(e.unknown, "params") {
			return invalid(`%q is not "params": keys are case-sensitive`, e.unknown)
		}
	case e.failure != nil:
		var err error
		if m.Error, err = ParseError(e.failure); err != nil {
			return invalid(`"error" must be an object with an integer code`)
		}
	case !e.hasResult && e.unknown != "":
		return invalid(`"method" is missing, and %q is not a JSON-RPC key`, e.unknown)
	case !e.hasResult || m.ID == nil:
		return invalid(`"method" is missing`)
	case e.notObject != "":
		return invalid("%s must be an object", e.notObject)
	}
	return nil
}

func tooDeep(data []byte, limit int) bool {
	// Counting brackets is many times faster than walking tokens, and settles it for most messages.
	if bytes.Count(data, []byte{'{'})+bytes.Count(data, []byte{'['}) <= limit {
		return false
	}
	r := newReader(data, lenient)
	defer r.release()
	for r.StackDepth() <= limit {
		if _, err := r.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

func validID(id Raw) bool {
	return id.Kind() == '"' || id.Kind() == '0' && bytes.IndexByte(id, '.') < 0 && bytes.LastIndexByte(id, '-') <= 0
}

// FindID gives the id of a message that is malformed or cut short, or nil if the readable part has none.
func FindID(data []byte) (id Raw) {
	r := newReader(data, lenient)
	defer r.release()
	// The walk is expected to fail somewhere; what counts is whether it passed the id first.
	_ = r.members(func(name string) error {
		v, err := r.raw()
		if err == nil && name == "id" && id == nil && validID(v) && v.IsValid() && int(r.InputOffset()) < len(data) {
			id = v
		}
		return err
	})
	if id == nil {
		// Some clients write the id last. One closing brace after it shows that it is the message's own.
		if found := lastID.FindSubmatch(data[max(len(data)-tailBytes, 0):]); found != nil && Raw(found[1]).IsValid() {
			return found[1]
		}
	}
	return id
}

var lastID = regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(?:,\s*"\w+"\s*:\s*"[^"\\]*"\s*)*}\s*$`)

// IDKey is equal for two ids exactly when they name the same request: 1 and "1" differ, "a" and "\u0061" do not.
func IDKey(id Raw) string {
	if text, ok := Unquote(id); ok {
		return `"` + text
	}
	return string(id)
}
