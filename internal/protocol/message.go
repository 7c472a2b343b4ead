package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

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

// ParseUpstreamMessage reads what a server sent, and lets repeated keys and bad Unicode through.
// With an error, m.ID is set if the bytes hold one.
func ParseUpstreamMessage(m *Message, data []byte) error {
	if problem := parseMessage(m, data, lenient); problem != nil {
		m.ID = FindID(data)
		return errors.New(problem.Message)
	}
	return nil
}

// envelope is what parseMessage has to remember to judge a message once all of it is read.
type envelope struct {
	version, method, failure Raw
	hasResult                bool
	unknown                  string
	// notObject names a part that has to be an object and is not.
	notObject string
}

func parseMessage(m *Message, data []byte, opts []jsontext.Options) *Error {
	r := newReader(data, opts)
	defer r.release()
	var e envelope
	err := r.members(func(name string) (err error) {
		switch name {
		case "jsonrpc":
			e.version, err = r.raw()
		case "id":
			m.ID, err = r.raw()
		case "method":
			e.method, err = r.raw()
		case "params":
			m.Params, err = r.payload(m, &e, name)
		case "result":
			// A client's null may pass for an empty answer, but a server's would pass for success.
			if e.hasResult = true; opts != nil && r.PeekKind() == 'n' {
				e.notObject = "result"
			}
			m.Result, err = r.payload(m, &e, name)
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

// payload reads params or a result, and moves its _meta to the message. Null counts as left out.
func (r *reader) payload(m *Message, e *envelope, part string) (object Object, err error) {
	if !r.atObject(e, part) {
		return nil, r.SkipValue()
	}
	err = r.members(func(name string) (err error) {
		if name == "_meta" {
			if !r.atObject(e, part+"._meta") {
				return r.SkipValue()
			}
			m.Meta, err = r.object(nil)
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

func (r *reader) atObject(e *envelope, part string) bool {
	kind := r.PeekKind()
	if kind != '{' && kind != 'n' {
		e.notObject = strings.Clone(part)
	}
	return kind == '{'
}

func (e *envelope) check(m *Message) *Error {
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
		if e.unknown != "" && strings.EqualFold(e.unknown, "params") {
			return invalid(`%q is not "params": keys are case-sensitive`, e.unknown)
		}
	case e.failure != nil:
		var err error
		if m.Error, err = parseError(e.failure); err != nil {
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

// Append writes the message as one line of JSON.
func (m *Message) Append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		dst = append(append(dst, `,"id":`...), m.ID...)
	}
	switch {
	case m.Method != "":
		dst = AppendString(append(dst, `,"method":`...), m.Method)
		if len(m.Params)+len(m.Meta) > 0 {
			dst = m.appendPayload(append(dst, `,"params":`...), m.Params)
		}
	case m.Error != nil:
		dst = m.Error.Object().Append(append(dst, `,"error":`...))
	default:
		dst = m.appendPayload(append(dst, `,"result":`...), m.Result)
	}
	OneLine(dst[start:])
	return append(dst, '}')
}

// OneLine turns the line breaks in some JSON into spaces. Raw parts may have been indented by whoever wrote them, and
// both stdio and SSE frame by line. Inside a JSON string a line break is always escaped, so these can only be white space.
func OneLine(json []byte) {
	for _, lineBreak := range []byte{'\n', '\r'} {
		for rest := json; ; {
			i := bytes.IndexByte(rest, lineBreak)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
}

// Parts gives a response that has a Result in pieces, which share the result's memory and keep its line breaks.
func (m *Message) Parts() [][]byte {
	frame := (&Message{ID: m.ID, Meta: m.Meta}).Bytes()
	inside := len(frame) - len(m.appendPayload(nil, nil))
	parts := [][]byte{frame[:inside]}
	for _, member := range m.Result {
		parts = append(parts, append(Quote(member.Name), ':'), member.Value, []byte(","))
	}
	if len(m.Meta) == 0 && len(m.Result) > 0 {
		parts = parts[:len(parts)-1]
	}
	return append(parts, frame[inside:])
}

func (m *Message) appendPayload(dst []byte, payload Object) []byte {
	dst = payload.AppendMembers(append(dst, '{'))
	if len(m.Meta) > 0 {
		dst = m.Meta.Append(AppendKey(dst, "_meta"))
	}
	return append(dst, '}')
}

// Size is about how many bytes Append writes.
func (m *Message) Size() int {
	return 64 + len(m.ID) + len(m.Method) + m.Params.Size() + m.Result.Size() + m.Meta.Size()
}

// Bytes gives the message as one line of JSON.
func (m *Message) Bytes() []byte { return m.Append(make([]byte, 0, m.Size())) }
