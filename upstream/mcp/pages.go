package mcp

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"reflect"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

const (
	maxPages        = 1000
	maxValidEntries = 16_384
)

// entryKey names an entry by its list and its content.
type entryKey struct {
	method string
	hash   [sha256.Size]byte
}

// repaired gives an entry as clients take it. One that was valid before is not checked again, since that compiles its schema.
func (c *Client) repaired(l listing, repairs fieldRepairs, raw protocol.Raw, entry protocol.Object) protocol.Object {
	key := entryKey{l.method, sha256.Sum256(raw)}
	if _, valid := c.validEntries.Get(key); valid {
		return entry
	}
	fixed := repairs.repairEntry(entry, l.name)
	if reflect.DeepEqual(fixed, entry) {
		c.validEntries.Add(key, struct{}{})
	}
	return fixed
}

// readPages gives the entries of every page of a list, repaired, up to the size limit of one reply.
func (c *Client) readPages(ctx context.Context, l listing, readPage func(params protocol.Object) (*upstream.Result, error)) (entries []protocol.Object, _ error) {
	repairs, seen, size := entryRepairs(l.method), map[string]bool{}, 0
	var cursor protocol.Raw
	for range maxPages {
		page, err := readPage(protocol.Object{}.With("cursor", cursor))
		// An empty cursor is valid, but some servers mean by it that there is no more. They then fail on it, or start again.
		mayBeOver := string(cursor) == `""`
		if mayBeOver && err != nil && ctx.Err() == nil && statusOf(err) != http.StatusUnauthorized {
			c.log.Debug("took an empty cursor for the end of a list, since the request with it failed", zap.Error(err))
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		before := len(entries)
		for _, raw := range page.Fields.List(l.field) {
			entry, _ := protocol.ParseObject(raw)
			if name := entry.Text(l.name); name == "" {
				c.log.WarnLimited("left out an upstream's entry that has no "+l.name, l.method, nil)
			} else if !mayBeOver || !seen[name] {
				entries, seen[name] = append(entries, c.repaired(l, repairs, raw, entry)), true
			}
		}
		if mayBeOver && len(entries) == before {
			return entries, nil
		}
		size += page.Fields.Size()
		if int64(size) > c.maxResponse {
			return nil, upstream.BadReply(0, fmt.Sprintf("lists more than %d bytes of %s (server.limits.response_bytes)", c.maxResponse, l.field), nil)
		}
		if cursor = page.Fields.Get("nextCursor"); cursor.Kind() != '"' {
			return entries, nil
		}
	}
	return nil, upstream.BadReply(0, fmt.Sprintf("lists its %s in more than %d pages", l.field, maxPages), nil)
}
