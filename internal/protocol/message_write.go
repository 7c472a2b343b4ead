package protocol

import "bytes"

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

// maxParts is how many members a result may have before listing them costs more than copying them.
const maxParts = 4096

// Parts implements Frame.
func (m *Message) Parts() [][]byte {
	if !m.IsResponse() || m.Error != nil || len(m.Result) > maxParts {
		return [][]byte{m.Bytes()}
	}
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
	dst = payload.appendMembers(append(dst, '{'))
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

// Frame is what a transport carries as one unit: a *Message or a Batch.
type Frame interface {
	Append(dst []byte) []byte
	Size() int
	// Parts gives it in pieces, which share the memory of results and keep their line breaks.
	Parts() [][]byte
}

// Batch is the responses to a batch, which only 2025-03-26 has.
type Batch []*Message

// IsBatch reports whether what a client sent is a list of messages.
func IsBatch(data []byte) bool { return bytes.HasPrefix(bytes.TrimLeft(data, " \t\r\n"), []byte("[")) }

// Append implements Frame.
func (b Batch) Append(dst []byte) []byte {
	dst = append(dst, '[')
	for i, m := range b {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = m.Append(dst)
	}
	return append(dst, ']')
}

// Parts implements Frame.
func (b Batch) Parts() [][]byte {
	parts := [][]byte{[]byte("[")}
	for i, m := range b {
		if i > 0 {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, m.Parts()...)
	}
	return append(parts, []byte("]"))
}

// Size implements Frame.
func (b Batch) Size() (size int) {
	for _, m := range b {
		size += m.Size()
	}
	return size
}
