package upstream

import "mcpproxy/internal/protocol"

// BodyKind is what a reply's body holds.
type BodyKind int

// The kinds of body.
const (
	Empty BodyKind = iota
	JSON
	Text
	Bytes
)

// Body is a reply's body, checked but not decoded, so that one which is only passed along costs little.
type Body struct {
	Kind BodyKind
	// Data is valid UTF-8 for JSON and Text. It may share memory with the reply.
	Data []byte
	// MediaType is the Content-Type in lower case, without parameters.
	MediaType string
}

// Value decodes the body: nil, a JSON value, a string or a []byte.
func (b Body) Value() (any, error) {
	switch b.Kind {
	case JSON:
		return protocol.Decode(b.Data)
	case Text:
		return string(b.Data), nil
	case Bytes:
		return b.Data, nil
	}
	return nil, nil
}
