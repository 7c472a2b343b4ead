package protocol

import "bytes"

// Frame is what a transport carries as one unit: a *Message or a Batch.
type Frame interface {
	Append(dst []byte) []byte
	Size() int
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

// Size implements Frame.
func (b Batch) Size() (size int) {
	for _, m := range b {
		size += m.Size()
	}
	return size
}
