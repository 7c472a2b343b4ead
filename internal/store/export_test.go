package store

import "fmt"

// LimitPages makes SQLite fail beyond this size as it does on a full disk.
func (s *SQLite) LimitPages(pages int) error {
	return s.file.Load().writer.exec(fmt.Sprint("PRAGMA max_page_count = ", pages))
}
