package store

import (
	"cmp"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// lockTimeout is how long an operation waits for another process to let go of the file.
const lockTimeout = 5 * time.Second

// connections runs statements on the file, and prepares each only once.
type connections struct {
	*sql.DB
	// prepared maps the text of a statement to its *sql.Stmt.
	prepared sync.Map
}

// connect takes an absolute path, and the options of SQLite's URI. It opens nothing until a statement runs.
func connect(path, options string, most int) *connections {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	db, _ := sql.Open("sqlite", address.String()) // it fails only for an unknown driver
	db.SetMaxOpenConns(most)
	db.SetMaxIdleConns(most)
	return &connections{DB: db}
}

func (c *connections) prepare(query string) (*sql.Stmt, error) {
	if known, ok := c.prepared.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := c.Prepare(query)
	if err == nil {
		c.prepared.Store(query, statement) // one that this replaces is closed with the connections
	}
	return statement, err
}

func (c *connections) exec(query string, args ...any) error {
	statement, err := c.prepare(query)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return err
}

// each scans the rows of a query into the same variables, and calls visit, unless it is nil, after each row.
func (c *connections) each(query string, args, into []any, visit func() error) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(into...); err == nil && visit != nil {
			err = visit()
		}
	}
	return cmp.Or(err, rows.Err(), rows.Close())
}

func (c *connections) close() error {
	if c == nil {
		return nil
	}
	return c.Close()
}

// retryWhileLocked stands in for SQLite's own wait, whose pauses grow so long that a busy process could shut out another.
func retryWhileLocked(try func() error) error {
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(500 * time.Microsecond) {
		if err := try(); primaryCode(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

// resultCode gives SQLite's extended code for an error, or zero.
func resultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}

func primaryCode(err error) int { return resultCode(err) & 0xff }

func isDamage(err error) bool {
	return primaryCode(err) == sqlite3.SQLITE_CORRUPT || primaryCode(err) == sqlite3.SQLITE_NOTADB
}
