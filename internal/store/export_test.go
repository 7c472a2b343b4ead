package store

import (
	"context"
	"fmt"
)

// Sweep does now what a Redis's space does every few seconds.
func Sweep(ctx context.Context, space Space) error { return space.(*redisSpace).sweep(ctx) }

// LimitPages makes SQLite fail beyond this size as it does on a full disk.
func (s *SQLite) LimitPages(pages int) error {
	return s.file.Load().writer.exec(fmt.Sprint("PRAGMA max_page_count = ", pages))
}
