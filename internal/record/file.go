package record

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"mcpproxy/routes"
)

// After each write the recorder pauses, and longer for a larger file, so that the work done for a second of
// recording does not grow with it.
const (
	minWritePause = 100 * time.Millisecond
	pausePerByte  = time.Second / (4 << 20)
)

// Open writes a recording of a table that has had no calls yet, and keeps it up to date until Close.
func Open(opts Options, table *routes.Table) (*Recorder, error) {
	opts.MaxBytes = cmp.Or(opts.MaxBytes, defaultMaxBytes)
	if err := createFile(opts.Path, opts.Force); err != nil {
		return nil, err
	}
	r := &Recorder{
		opts: opts, routes: map[routeKey]*recordedRoute{}, suspended: map[suspensionKey]*notificationLog{},
		changed: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	r.SetTable(table)
	if _, err := r.write(); err != nil {
		return nil, err
	}
	r.writer.Go(r.writeLoop)
	return r, nil
}

// createFile creates the file, or checks that the one which is there may be replaced.
func createFile(path string, force bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		return file.Close()
	}
	if info, statErr := os.Lstat(path); statErr == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("can't record to %s, which is not a regular file", path)
	}
	switch {
	case !errors.Is(err, fs.ErrExist):
		return fmt.Errorf("creating the recording: %w", err)
	case !force:
		return fmt.Errorf("%s already exists; choose another name, or add --force to overwrite it", path)
	}
	return nil
}

func (r *Recorder) markChanged() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *Recorder) writeLoop() {
	for behind := false; ; {
		select {
		case <-r.stop:
			return
		case <-r.changed:
		}
		size, err := r.write()
		if err != nil && !behind {
			r.opts.Logger.Warn("the recording is behind, until a write succeeds", zap.Error(err))
		}
		behind = err != nil
		if behind {
			r.markChanged()
		}
		select {
		case <-r.stop:
			return
		case <-time.After(minWritePause + time.Duration(size)*pausePerByte):
		}
	}
}

// Close writes the file for the last time.
func (r *Recorder) Close() error {
	close(r.stop)
	r.writer.Wait()
	_, err := r.write()
	return err
}

func (r *Recorder) write() (size int64, err error) {
	size, err = writeAtomically(r.opts.Path, r.snapshot().render)
	if err != nil {
		return size, fmt.Errorf("writing the recording: %w", err)
	}
	return size, nil
}

// writeAtomically leaves a whole file whenever the process dies. A temporary file has mode 0600.
func writeAtomically(path string, render func(io.Writer) error) (size int64, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return 0, err
	}
	err = render(file)
	size, _ = file.Seek(0, io.SeekCurrent) // it only sets the pause
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return size, errors.Join(err, os.Remove(file.Name()))
	}
	return size, nil
}
