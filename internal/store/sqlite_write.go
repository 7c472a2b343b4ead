package store

import (
	"errors"
	"runtime"
	"time"
)

const (
	// sweepBatch is the most expired entries that one sweep drops, so that writes are not kept waiting.
	sweepBatch = 500
	// messageLife is how long a message stays for a process that is slow to read it.
	messageLife = 30 * time.Second
)

var errClosed = errors.New("the store is closed")

// write is one caller's part of a transaction.
type write struct {
	// apply gives a refusal only before it has changed a live entry. Any other error undoes the whole transaction.
	apply   func(*transaction) error
	refusal error
	done    chan error
}

// transaction is a group of writes that are committed together.
type transaction struct {
	*connections
	origin string
	// now is in Unix milliseconds.
	now int64
	// sent means that it has a message for other processes.
	sent bool
	// committed runs once it is.
	committed []func()
}

// write returns once apply's changes are committed, or are certain not to be. It takes no context, so that its
// caller always learns which.
func (f *sqliteFile) write(apply func(*transaction) error) error {
	w := &write{apply: apply, done: make(chan error, 1)}
	select {
	case f.writes <- w:
		return <-w.done
	case <-f.closing:
		return errClosed
	}
}

// keepWriting commits together the writes that came while it was busy, so a group grows with the load and a lone write
// waits for nothing.
func (f *sqliteFile) keepWriting() {
	for {
		var group []*write
		select {
		case w := <-f.writes:
			group = append(group, w)
		case <-f.closing:
			return
		}
		// On one core, the callers that were just answered have yet to run.
		runtime.Gosched()
		for waiting := true; waiting; {
			select {
			case w := <-f.writes:
				group = append(group, w)
			default:
				waiting = false
			}
		}
		err := f.failed(f.commit(group))
		for _, w := range group {
			if err != nil {
				w.done <- err
			} else {
				w.done <- w.refusal
			}
		}
	}
}

func (f *sqliteFile) commit(group []*write) error {
	if damage := f.damage.Load(); damage != nil {
		return *damage
	}
	tx := &transaction{connections: f.writer, origin: f.origin}
	err := f.transact(func() error {
		tx.now = f.now()
		for _, w := range group {
			if w.refusal = w.apply(tx); w.refusal != nil && !isRefusal(w.refusal) {
				return w.refusal
			}
		}
		return f.sweep(tx, len(group))
	})
	if err != nil {
		return err
	}
	for _, run := range tx.committed {
		run()
	}
	if tx.sent {
		_ = f.failed(f.wake.signal()) // the writes stand, and the next signal delivers their messages
	}
	return nil
}

// transact runs change under the file's write lock, and commits it unless it fails.
func (f *sqliteFile) transact(change func() error) error {
	if err := retryWhileLocked(func() error { return f.writer.exec("BEGIN IMMEDIATE") }); err != nil {
		return err
	}
	err := change()
	if err == nil {
		err = f.writer.exec("COMMIT")
	}
	if err != nil {
		_ = f.writer.exec("ROLLBACK") // after some errors SQLite has done so itself
	}
	return err
}

// sweep drops expired entries and old messages. Only writes run it, so an idle process does no work.
func (f *sqliteFile) sweep(tx *transaction, writes int) error {
	// It drops more than was written since the last one, so expired entries can't pile up.
	f.unswept += writes
	if f.unswept < sweepBatch/2 && tx.now-f.swept < sweepEvery.Milliseconds() {
		return nil
	}
	limit := max(sweepBatch, 2*f.unswept)
	f.swept, f.unswept = tx.now, 0
	if err := tx.exec("DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expires <= ? LIMIT ?)", tx.now, limit); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM messages WHERE id < coalesce((SELECT id FROM messages WHERE sent > ? ORDER BY id LIMIT 1), (SELECT max(id) FROM messages))`,
		tx.now-messageLife.Milliseconds())
}

func (f *sqliteFile) now() int64 { return f.local.now().UnixMilli() }

// send leaves a message for the other processes.
func (tx *transaction) send(topic string, body []byte) error {
	tx.sent = true
	return tx.exec("INSERT INTO messages (sent, origin, topic, body) VALUES (?, ?, ?, ?)", tx.now, tx.origin, topic, body)
}
