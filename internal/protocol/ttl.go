package protocol

import (
	"strconv"
	"time"
)

// MaxTTL is the longest that the proxy lets a client cache what an upstream gave.
const MaxTTL = 365 * 24 * time.Hour

// TTL gives a result's ttlMs. One that is missing, negative or no number counts as zero.
// https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/caching#time-to-live-ttl-field
func TTL(result Object) time.Duration {
	raw := result.Get("ttlMs")
	if raw.Kind() != '0' {
		return 0
	}
	ms, _ := strconv.ParseFloat(string(raw), 64) // one out of range is infinite
	return time.Duration(min(max(ms, 0), float64(MaxTTL.Milliseconds()))) * time.Millisecond
}
