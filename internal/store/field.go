package store

import (
	"strconv"
	"time"
)

// field is a key as Redis and SQLite hold it. It starts with the group's length, so that no group and name can pass
// for another pair.
func field(key Key) string { return strconv.Itoa(len(key.Group)) + ":" + key.Group + key.Name }

// fieldsWith gives the range of a group's fields whose names have a prefix: its first, and the first after it.
func fieldsWith(group, prefix string) (first, past []byte) {
	start := field(Key{Group: group, Name: prefix})
	past = []byte(start)
	for past[len(past)-1] == 0xff {
		past = past[:len(past)-1]
	}
	past[len(past)-1]++
	return []byte(start), past
}

// millis rounds up, since zero means for ever.
func millis(ttl time.Duration) int64 {
	if ttl%time.Millisecond > 0 {
		return ttl.Milliseconds() + 1
	}
	return ttl.Milliseconds()
}
