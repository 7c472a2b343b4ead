package store

import "time"

// groupUsage is what a group holds, in a space with group bounds.
type groupUsage struct {
	bytes int64
	// firstExpiry is no later than any of its keys' expiries, so that a refused write need not read them. Zero for never.
	firstExpiry time.Time
	// ends is when it will have been idle for too long. Zero for never.
	ends time.Time
}

func (u *groupUsage) noteExpiry(expires time.Time) {
	if !expires.IsZero() && (u.firstExpiry.IsZero() || expires.Before(u.firstExpiry)) {
		u.firstExpiry = expires
	}
}

// count records a change to a group that has just been made. The shard is locked.
func (sh *shard) count(group string, grown int64, expires time.Time) {
	if sh.groups[group] == nil {
		delete(sh.usage, group)
		return
	}
	if sh.usage == nil {
		sh.usage = map[string]groupUsage{}
	}
	usage := sh.usage[group]
	usage.bytes += grown
	usage.noteExpiry(expires)
	sh.usage[group] = usage
}

// dropExpiredFrom reports whether it freed anything in a group. The shard is locked.
func (s *memorySpace) dropExpiredFrom(sh *shard, group string, now time.Time) bool {
	if first := sh.usage[group].firstExpiry; first.IsZero() || now.Before(first) {
		return false
	}
	dropped := s.dropFrom(sh, group, func(i item) bool { return i.expired(now) })
	if usage, ok := sh.usage[group]; ok {
		usage.firstExpiry = time.Time{}
		for _, it := range sh.groups[group] {
			usage.noteExpiry(it.expires)
		}
		sh.usage[group] = usage
	}
	return dropped > 0
}

// keep sets when a group ends, if it has any keys. The shard is locked.
func (sh *shard) keep(group string, until time.Time) {
	if usage, ok := sh.usage[group]; ok {
		usage.ends = until
		sh.usage[group] = usage
	}
}

// dropIfIdle deletes a group that has ended, and counts its keys. The shard is locked.
func (s *memorySpace) dropIfIdle(sh *shard, group string, now time.Time) int {
	if ends := sh.usage[group].ends; ends.IsZero() || now.Before(ends) {
		return 0
	}
	return s.dropFrom(sh, group, func(item) bool { return true })
}
