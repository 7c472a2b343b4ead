package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// SQLiteOptions is how to run a SQLite store. The zero value works.
type SQLiteOptions struct {
	// Now is the clock by which keys expire. Default: time.Now.
	Now func() time.Time
	// Logger hears why the file fails, so that callers need not report each failure.
	Logger *zap.Logger
}

// SQLite is the store of the processes on one machine. It keeps durable spaces in a file that they share, and the rest
// in memory. Until Open has succeeded it has no file, and is the same as Memory.
type SQLite struct {
	*Memory
	log  *zap.Logger
	file atomic.Pointer[sqliteFile]
}

// NewSQLite makes a store that has no file yet.
func NewSQLite(opts SQLiteOptions) *SQLite {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &SQLite{Memory: NewMemory(opts.Now), log: sampled(cmp.Or(opts.Logger, zap.NewNop()))}
}

// sampled gives a logger that repeats a message only a few times a minute.
func sampled(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Minute, 5, 0)
	}))
}

// Open gives the store its file, which it makes if there is none. It may be called again only after it has failed.
// A space that was given out before stays in memory.
func (s *SQLite) Open(path string) error {
	f := &sqliteFile{
		local: s.Memory, log: s.log.With(zap.String("file", path)), origin: rand.Text(),
		writes: make(chan *write), closing: make(chan struct{}), spaces: map[string]*sqliteSpace{},
	}
	if err := f.open(path); err != nil {
		_ = f.close() // the first error says more
		return fmt.Errorf("the store file %s %w", path, explainOpen(err))
	}
	s.file.Store(f)
	return nil
}

// IsOpen reports whether Open has succeeded.
func (s *SQLite) IsOpen() bool { return s.file.Load() != nil }

// Space implements Store.
func (s *SQLite) Space(name string, bounds Bounds) Space {
	f := s.file.Load()
	if f == nil || !bounds.Durable {
		return s.Memory.Space(name, bounds)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	space := f.spaces[name]
	if space == nil {
		space = &sqliteSpace{file: f, name: name}
		f.spaces[name] = space
	}
	space.bounds.Store(&bounds)
	return space
}

// Publish implements Store.
func (s *SQLite) Publish(ctx context.Context, topic string, message []byte) error {
	_ = s.Memory.Publish(ctx, topic, message) // it can't fail
	if f := s.file.Load(); f != nil {
		return f.write(func(tx *transaction) error { return tx.send(topic, message) })
	}
	return nil
}

// Close implements Store.
func (s *SQLite) Close() error {
	_ = s.Memory.Close() // it can't fail
	if f := s.file.Load(); f != nil {
		return f.close()
	}
	return nil
}

// sqliteFile is one process's hold on the file. Reads use a pool of connections, and one goroutine makes all writes.
type sqliteFile struct {
	// local has the clock and this process's subscribers.
	local *Memory
	log   *zap.Logger
	// origin marks this process's messages.
	origin string

	readers, writer *connections
	writes          chan *write
	wake            *wakeFile
	// swept is when the last sweep was, and unswept counts the writes since. They belong to the goroutine that writes.
	swept   int64
	unswept int
	// damage is set once SQLite has found the file damaged. Nothing is written from then on.
	damage atomic.Pointer[error]

	closing   chan struct{}
	closeOnce sync.Once
	tasks     sync.WaitGroup

	mu     sync.Mutex // guards spaces
	spaces map[string]*sqliteSpace
}

func (f *sqliteFile) close() (err error) {
	f.closeOnce.Do(func() {
		close(f.closing)
		f.tasks.Wait()
		err = errors.Join(f.wake.close(), f.readers.close(), f.writer.close())
	})
	return err
}

// failed logs an error of SQLite's, and gives it back.
func (f *sqliteFile) failed(err error) error {
	switch {
	case err == nil || isRefusal(err):
	case isDamage(err):
		f.damage.Store(&err)
		f.log.Error("the store file is damaged, and is no longer written", zap.Error(err))
	default:
		f.log.Error("the store file failed", zap.Error(err))
	}
	return err
}

// isRefusal reports whether an error is an answer of a working store.
func isRefusal(err error) bool {
	return errors.Is(err, ErrFull) || errors.Is(err, ErrNotInteger) || errors.Is(err, ErrTooMany)
}
