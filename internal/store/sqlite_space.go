package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"strconv"
	"sync/atomic"
	"time"
)

// sqliteSpace is a durable space. sqlite_schema.sql describes its rows.
type sqliteSpace struct {
	file     *sqliteFile
	name     string
	bounds   atomic.Pointer[Bounds]
	watchers watchers
	// watched means that the file is known to have the space marked so.
	watched atomic.Bool
}

// row is an entry. Its value is nil if there is none.
type row struct {
	value   []byte
	expires sql.NullInt64
}

func (tx *transaction) deadline(ttl time.Duration) sql.NullInt64 {
	return sql.NullInt64{Int64: tx.now + millis(ttl), Valid: ttl != 0}
}

// read gives an entry that has not expired.
func (s *sqliteSpace) read(db *connections, key Key, now int64) (r row, err error) {
	err = db.each("SELECT value, expires FROM entries WHERE space = ? AND field = ? AND (expires IS NULL OR expires > ?)",
		[]any{s.name, []byte(field(key)), now}, []any{&r.value, &r.expires}, nil)
	return r, err
}

// put stores an entry, if there is room for it once the expired ones are gone.
func (s *sqliteSpace) put(tx *transaction, key Key, r row) error {
	watched, err := s.check(tx, key, r.value)
	if errors.Is(err, ErrFull) {
		// The + keeps SQLite on the index of expiries, so that a refused write does not read the whole space.
		if err = tx.exec("DELETE FROM entries WHERE expires <= ? AND +space = ?", tx.now, s.name); err == nil {
			watched, err = s.check(tx, key, r.value)
		}
	}
	if err == nil {
		err = tx.exec(`INSERT INTO entries (space, field, expires, owner, value) VALUES (?, ?, ?, nullif(?, ''), ?)
			ON CONFLICT DO UPDATE SET expires = excluded.expires, owner = coalesce(excluded.owner, owner), value = excluded.value`,
			s.name, []byte(field(key)), r.expires, key.Owner, r.value)
	}
	if err != nil {
		return err
	}
	return s.announce(tx, keyChanged(key), watched)
}

// check gives the bounds' refusal of a write, if any, and reports whether the space is watched.
func (s *sqliteSpace) check(tx *transaction, key Key, value []byte) (watched bool, err error) {
	const bookkeeping = 128 // as in the schema's triggers
	var known bool
	var total, had, held usage
	var oldOwner string
	name := []byte(field(key))
	err = tx.each(`SELECT 1, keys, bytes, watched, field IS NOT NULL, coalesce(128 + length(field) + length(value), 0), coalesce(owner, '')
		FROM spaces LEFT JOIN entries ON space = name AND field = ? WHERE name = ?`,
		[]any{name, s.name}, []any{&known, &total.keys, &total.bytes, &watched, &had.keys, &had.bytes, &oldOwner}, nil)
	if err == nil && !known {
		err = tx.exec("INSERT INTO spaces (name) VALUES (?)", s.name)
	}
	has := usage{keys: 1, bytes: int64(bookkeeping + len(name) + len(value))}
	if owner := cmp.Or(key.Owner, oldOwner); err == nil && owner != "" && has.bytes > had.bytes {
		err = tx.each("SELECT keys, bytes FROM owners WHERE space = ? AND name = ?", []any{s.name, owner}, []any{&held.keys, &held.bytes}, nil)
		held = held.plus(has)
		if owner == oldOwner {
			held = held.minus(had)
		}
	}
	return watched, cmp.Or(err, s.bounds.Load().check(total, has.minus(had), held))
}

// remove runs a DELETE whose first parameter is the space.
func (s *sqliteSpace) remove(c change, query string, args ...any) error {
	return s.file.write(func(tx *transaction) error {
		var watched bool
		if err := tx.each("SELECT watched FROM spaces WHERE name = ?", []any{s.name}, []any{&watched}, nil); err != nil {
			return err
		}
		if err := tx.exec(query, append([]any{s.name}, args...)...); err != nil {
			return err
		}
		return s.announce(tx, c, watched)
	})
}

// announce has the watchers in every process hear of a change once it is committed.
func (s *sqliteSpace) announce(tx *transaction, c change, watched bool) error {
	if !watched {
		return nil
	}
	tx.committed = append(tx.committed, func() { s.watchers.wake(c) })
	return tx.send(changesTopic+s.name, []byte(c))
}

func (s *sqliteSpace) Watch(_ context.Context, key Key, changed func()) (stop func(), err error) {
	if !s.watched.Load() {
		err := s.file.write(func(tx *transaction) error {
			return tx.exec("INSERT INTO spaces (name, watched) VALUES (?, 1) ON CONFLICT DO UPDATE SET watched = 1", s.name)
		})
		if err != nil {
			return nil, err
		}
		s.watched.Store(true)
	}
	return s.watchers.add(key, changed), nil
}

func (s *sqliteSpace) Get(_ context.Context, key Key) ([]byte, error) {
	r, err := s.read(s.file.readers, key, s.file.now())
	return r.value, s.file.failed(err)
}

func (s *sqliteSpace) Touch(_ context.Context, key Key, ttl time.Duration) (value []byte, err error) {
	err = s.file.write(func(tx *transaction) error {
		return tx.each("UPDATE entries SET expires = ? WHERE space = ? AND field = ? AND (expires IS NULL OR expires > ?) RETURNING value",
			[]any{tx.deadline(ttl), s.name, []byte(field(key)), tx.now}, []any{&value}, nil)
	})
	return value, err
}

func (s *sqliteSpace) Set(_ context.Context, key Key, value []byte, ttl time.Duration) error {
	return s.file.write(func(tx *transaction) error { return s.put(tx, key, row{value, tx.deadline(ttl)}) })
}

func (s *sqliteSpace) Swap(_ context.Context, key Key, want, value []byte, ttl time.Duration) (swapped bool, err error) {
	err = s.file.write(func(tx *transaction) error {
		old, err := s.read(tx.connections, key, tx.now)
		if err != nil || !bytes.Equal(old.value, want) {
			return err
		}
		swapped = true
		return s.put(tx, key, row{value, tx.deadline(ttl)})
	})
	return swapped && err == nil, err
}

func (s *sqliteSpace) Incr(_ context.Context, key Key, start int, ttl time.Duration) (n int, left time.Duration, err error) {
	err = s.file.write(func(tx *transaction) error {
		old, err := s.read(tx.connections, key, tx.now)
		if err != nil {
			return err
		}
		if old.value == nil {
			n, old.expires = start, tx.deadline(ttl)
		} else {
			n, err = strconv.Atoi(string(old.value))
		}
		if err != nil || n == math.MaxInt {
			return ErrNotInteger
		}
		n++
		if old.expires.Valid {
			left = time.Duration(old.expires.Int64-tx.now) * time.Millisecond
		}
		return s.put(tx, key, row{strconv.AppendInt(nil, int64(n), 10), old.expires})
	})
	return n, left, err
}

func (s *sqliteSpace) Delete(_ context.Context, key Key) error {
	return s.remove(keyChanged(key), "DELETE FROM entries WHERE space = ? AND field = ?", []byte(field(key)))
}

func (s *sqliteSpace) List(_ context.Context, group, prefix string) (entries []Entry, err error) {
	var name, value []byte
	first, past := fieldsWith(group, prefix)
	nameAt, total := len(field(Key{Group: group})), 0
	err = s.file.readers.each("SELECT field, value FROM entries WHERE space = ? AND field >= ? AND field < ? AND (expires IS NULL OR expires > ?) ORDER BY field",
		[]any{s.name, first, past, s.file.now()}, []any{&name, &value}, func() error {
			entries, total = append(entries, Entry{string(name[nameAt:]), value}), total+len(value)
			if len(entries) > MaxListed || total > MaxListedBytes {
				return ErrTooMany
			}
			return nil
		})
	if err != nil {
		return nil, s.file.failed(err)
	}
	return entries, nil
}

func (s *sqliteSpace) Clear(ctx context.Context, group string) error {
	return s.ClearPrefix(ctx, group, "")
}

func (s *sqliteSpace) ClearPrefix(_ context.Context, group, prefix string) error {
	first, past := fieldsWith(group, prefix)
	return s.remove(prefixChanged(group, prefix), "DELETE FROM entries WHERE space = ? AND field >= ? AND field < ?", first, past)
}

func (s *sqliteSpace) ClearAll(context.Context) error {
	return s.remove(everyKeyChanged, "DELETE FROM entries WHERE space = ?")
}

func (s *sqliteSpace) Len(context.Context) (n int, err error) {
	err = s.file.readers.each("SELECT keys FROM spaces WHERE name = ?", []any{s.name}, []any{&n}, nil)
	return n, s.file.failed(err)
}
