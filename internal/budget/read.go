package budget

import (
	"bytes"
	"context"
	"io"

	"mcpproxy/internal/protocol"
)

// ReadAll reads a whole body of at most limit bytes, and charges for it. Size is its announced length,
// or negative. With an error it gives the body's start, and charges nothing. One that is too long gives protocol.ErrTooLarge.
func (a *Account) ReadAll(ctx context.Context, r io.Reader, size, limit int64) ([]byte, error) {
	switch {
	case size > limit:
		head, _ := io.ReadAll(io.LimitReader(r, min(limit, freeBytes))) // the start is only for finding an id
		return head, protocol.ErrTooLarge
	case size < 0:
		return a.readUnsized(ctx, r, limit)
	}
	// Nothing is charged until the start has come, so that announcing a length costs no memory.
	head := make([]byte, min(size, freeBytes))
	if n, err := io.ReadFull(r, head); err != nil {
		return head[:n], err
	}
	if err := a.Charge(ctx, int(size)); err != nil || size <= freeBytes {
		return head, err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body[copy(body, head):]); err != nil {
		a.Refund(int(size))
		return head, err
	}
	return body, nil
}

// readUnsized reads in pieces of growing size, and joins them.
func (a *Account) readUnsized(ctx context.Context, r io.Reader, limit int64) (body []byte, err error) {
	const firstPiece, largestPiece = 2 << 10, 1 << 20
	pieces, charged, size := make([][]byte, 0, 8), 0, 0
	ended := false
	for next := firstPiece; err == nil && !ended; next = min(2*next, largestPiece) {
		if err = a.Charge(ctx, next); err != nil {
			break
		}
		var piece []byte
		piece, ended, err = fill(r, make([]byte, next))
		pieces, charged, size = append(pieces, piece), charged+next, size+len(piece)
		if int64(size) > limit {
			err = protocol.ErrTooLarge
		}
	}
	if err == nil && len(pieces) == 1 {
		return pieces[0], nil
	}
	defer a.Refund(charged)
	if err == nil {
		err = a.Charge(ctx, size)
	}
	if err != nil {
		pieces = pieces[:min(len(pieces), 3)] // the start, which is under freeBytes
	}
	return bytes.Join(pieces, nil), err
}

// fill reads until buf is full or there is an error. Unlike io.ReadFull, it keeps a body's end apart from its being cut short.
func fill(r io.Reader, buf []byte) (_ []byte, ended bool, err error) {
	n := 0
	for n < len(buf) && err == nil {
		var read int
		read, err = r.Read(buf[n:])
		n += read
	}
	if err == io.EOF { // a wrapped one is a failure, as it is for io.ReadAll
		return buf[:n], true, nil
	}
	return buf[:n], false, err
}
