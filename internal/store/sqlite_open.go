package store

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// applicationID spells MCPX, and tells the file from those of other programs.
	applicationID = 0x4d435058
	// fileFormat is the file's user_version. It goes up with any change that the release before would misread.
	fileFormat = 1
	pageBytes  = 4096
	maxReaders = 4

	// With synchronous=NORMAL a commit has reached the operating system, and reaches the disk by the next checkpoint:
	// https://sqlite.org/pragma.html#pragma_synchronous
	writerOptions = "mode=rw&_pragma=synchronous(NORMAL)&_pragma=journal_size_limit(16777216)"
	readerOptions = "mode=ro&_pragma=busy_timeout(5000)"
)

//go:embed sqlite_schema.sql
var sqliteSchema string

// unusableFile says what is wrong with a file's content. It continues a sentence that starts with the file.
type unusableFile string

func (u unusableFile) Error() string { return string(u) }

// explainOpen gives an error that continues a sentence which starts with the file.
func explainOpen(err error) error {
	const untouched = "; it was left as it is"
	switch _, unusable := errors.AsType[unusableFile](err); {
	case unusable:
		return fmt.Errorf("%w"+untouched, err)
	case primaryCode(err) == sqlite3.SQLITE_NOTADB:
		return errors.New("is damaged, or is not a SQLite file" + untouched)
	case isDamage(err):
		return fmt.Errorf("is damaged (%w)"+untouched, err)
	case primaryCode(err) == sqlite3.SQLITE_BUSY:
		return fmt.Errorf("has been locked by another process for %s", lockTimeout)
	case primaryCode(err) == sqlite3.SQLITE_IOERR:
		return fmt.Errorf("can't be written, perhaps because the disk is full: %w", err)
	}
	return fmt.Errorf("can't be written: %w", err)
}

func (f *sqliteFile) open(path string) error {
	path, size, err := ensureFile(path)
	if err != nil {
		return err
	}
	// A connection that can write may change a file merely by closing, so one that can't looks first.
	f.readers = connect(path, readerOptions, maxReaders)
	if err := inspect(f.readers, size); err != nil {
		return err
	}
	// SQLite gives the -wal and -shm files this mode too. Only the owner may set it, and whoever else may write can go on.
	for _, suffix := range []string{"", "-wal", "-shm"} {
		_ = os.Chmod(path+suffix, 0o600)
	}
	f.writer = connect(path, writerOptions, 1)
	if err := retryWhileLocked(f.useWAL); err != nil {
		return err
	}
	var lastMessage int64
	err = f.transact(func() error {
		if err := f.createTables(); err != nil {
			return err
		}
		return f.writer.each("SELECT coalesce(max(id), 0) FROM messages", nil, []any{&lastMessage}, nil)
	})
	if err != nil {
		return err
	}
	if f.wake, err = openWakeFile(path + "-wake"); err != nil {
		return err
	}
	f.tasks.Go(f.keepWriting)
	f.tasks.Go(func() { f.keepListening(lastMessage) })
	// The process before may have been killed between a commit and its signal.
	return f.wake.signal()
}

// ensureFile makes the file and its folder if they are missing. It gives the path with links resolved, which is
// the same for every process, and the size.
func ensureFile(path string) (resolved string, size int64, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", 0, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", 0, err
	}
	// A file that exists is not opened here: closing it would drop this process's POSIX locks on it.
	created, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = created.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", 0, err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", 0, err
	case !info.Mode().IsRegular():
		return "", 0, unusableFile("is a folder or a device")
	case info.Size() == 1: // which SQLite takes for an empty file
		return "", 0, unusableFile("is damaged, or is not a SQLite file")
	}
	resolved, err = filepath.EvalSymlinks(path)
	return resolved, info.Size(), err
}

// inspect refuses a file that is neither empty nor a sound one of this format. It reads the whole file.
func inspect(db *connections, size int64) error {
	empty, err := checkFormat(db)
	if resultCode(err) == sqlite3.SQLITE_READONLY_ROLLBACK && size <= pageBytes {
		return nil // a process was killed while it made the file, and the writer will undo that
	}
	if err != nil || empty {
		return err
	}
	var verdict string
	if err := db.each("PRAGMA quick_check(1)", nil, []any{&verdict}, nil); err != nil || verdict == "ok" {
		return err
	}
	return unusableFile(fmt.Sprintf("is damaged (%q)", verdict))
}

func checkFormat(db *connections) (empty bool, err error) {
	var id, version, objects int
	var missing string
	err = db.each(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),
		(SELECT coalesce(min(column1), '') FROM (VALUES ('spaces'), ('entries'), ('owners'), ('messages')) WHERE column1 NOT IN (SELECT name FROM sqlite_schema))
		FROM pragma_application_id, pragma_user_version`, nil, []any{&id, &version, &objects, &missing}, nil)
	switch {
	case err != nil:
		return false, err
	case id == 0 && version == 0 && objects == 0:
		return true, nil
	case id != applicationID:
		return false, unusableFile("belongs to another program")
	case version > fileFormat:
		return false, unusableFile(fmt.Sprintf("is from a newer release of mcpproxy: it has format %d, and this release reads up to %d", version, fileFormat))
	case missing != "":
		return false, unusableFile(fmt.Sprintf("has no table %q, which format %d needs (move it away to start with an empty one)", missing, fileFormat))
	}
	return false, nil
}

func (f *sqliteFile) useWAL() error {
	var mode string
	if err := f.writer.each("PRAGMA journal_mode = WAL", nil, []any{&mode}, nil); err != nil || mode == "wal" {
		return err
	}
	return errors.New("its file system does not support SQLite's write-ahead log")
}

// createTables looks at the format again, now under the lock, since processes may start together.
func (f *sqliteFile) createTables() error {
	empty, err := checkFormat(f.writer)
	if err != nil {
		return err
	}
	if empty {
		_, err = f.writer.Exec(sqliteSchema + fmt.Sprintf("PRAGMA application_id = %d;", applicationID))
	}
	// This is written each time, so that a file that takes no writes fails now and not at the first call.
	_, stamped := f.writer.Exec(fmt.Sprintf("PRAGMA user_version = %d", fileFormat))
	return cmp.Or(err, stamped)
}
