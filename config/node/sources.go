package node

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcpproxy/internal/mask"
)

const maxFileSize = 64 << 20

// Sources records every file that a load read or failed to read, and every pattern that it matched.
// The zero value is ready, and it is safe for concurrent use.
type Sources struct {
	mu    sync.Mutex // Guards all fields.
	files map[string]Content
	found map[Pattern][]string
	// redacted has the lines that are shown in place of those that did not parse.
	redacted map[Pos]string
	// hidden has the secrets that masker has not been given yet, since it compiles all of them anew each time.
	hidden []string
	masker mask.Masker
}

// Content is the outcome of reading a file.
type Content struct {
	Data []byte
	err  error
	// Stream marks what can't be read again: a pipe, such as /dev/stdin, or a text that is no file.
	Stream bool
}

// Equal reports whether both reads failed, or both gave the same bytes.
func (c Content) Equal(other Content) bool {
	return (c.err == nil) == (other.err == nil) && bytes.Equal(c.Data, other.Data)
}

func readContent(path string) (c Content) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](c.err); ok {
			c.err = pathErr.Err
		}
		if c.err != nil {
			c.Data, c.err = nil, fmt.Errorf("cannot read %s: %w", path, c.err)
		}
	}()
	f, err := os.Open(path)
	if err != nil {
		return Content{err: err}
	}
	defer func() { _ = f.Close() }()
	var data bytes.Buffer
	if info, err := f.Stat(); err == nil {
		c.Stream = !info.Mode().IsRegular() && !info.IsDir()
		data.Grow(int(min(info.Size(), maxFileSize)) + bytes.MinRead)
	}
	_, c.err = data.ReadFrom(io.LimitReader(f, maxFileSize+1))
	c.Data = data.Bytes()
	if len(c.Data) > maxFileSize {
		c.err = fmt.Errorf("it is larger than %dMiB", maxFileSize>>20)
	}
	return c
}

// Read returns a file's bytes as they were when it was first asked for. They must not be changed.
func (s *Sources) Read(path string) ([]byte, error) {
	path = filepath.Clean(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	c, ok := s.files[path]
	if !ok {
		c = readContent(path)
		if s.files == nil {
			s.files = map[string]Content{}
		}
		s.files[path] = c
	}
	return c.Data, c.err
}

// Digest returns the SHA-256, in hex, of a file as it was read, or "" if it was not or could not be.
func (s *Sources) Digest(path string) string {
	data, ok := s.recorded(path)
	if !ok {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// Holds reports whether a file is one of those that were read, by whatever path.
func (s *Sources) Holds(file os.FileInfo) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path := range s.files {
		if source, err := os.Stat(path); err == nil && os.SameFile(source, file) {
			return true
		}
	}
	return false
}

func (s *Sources) recorded(path string) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, ok := s.files[filepath.Clean(path)]
	return c.Data, ok && c.err == nil
}

// Find gives the files that a pattern chooses, and records them so that a change in them is noticed.
func (s *Sources) Find(pattern Pattern) ([]string, error) {
	matches, err := pattern.Files()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.found == nil {
		s.found = map[Pattern][]string{}
	}
	s.found[pattern] = matches
	return matches, err
}

// Add records a text that is no file, under a name that positions can have.
func (s *Sources) Add(name string, text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		s.files = map[string]Content{}
	}
	s.files[name] = Content{Data: text, Stream: true}
}

// Hide registers a secret, which is then masked in rendered problems.
func (s *Sources) Hide(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hidden = append(s.hidden, value)
}

// Mask replaces each value given to Hide with stars. s may be nil.
func (s *Sources) Mask(text string) string {
	if s == nil {
		return text
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hidden != nil {
		s.masker.Add(s.hidden...)
		s.hidden = nil
	}
	return s.masker.Text(text)
}

func (s *Sources) lines(path string) []string {
	if s == nil {
		return nil
	}
	data, _ := s.recorded(path)
	lines := strings.Split(decodeText(data), "\n")
	s.mu.Lock()
	for at, line := range s.redacted {
		if at.File == path {
			lines[at.Line-1] = line
		}
	}
	s.mu.Unlock()
	return strings.Split(s.Mask(strings.Join(lines, "\n")), "\n")
}

// Snapshot is the state of a set of files and patterns at one time.
type Snapshot struct {
	Files map[string]Content
	Found map[Pattern][]string
}

// Snapshot returns the files and patterns as they were read.
func (s *Sources) Snapshot() Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Snapshot{maps.Clone(s.files), maps.Clone(s.found)}
}

// Reread returns the present state of the same files and patterns, and of the patterns' new matches.
func (s Snapshot) Reread() Snapshot {
	now := Snapshot{map[string]Content{}, map[Pattern][]string{}}
	for path, c := range s.Files {
		if !c.Stream {
			c = readContent(path)
		}
		now.Files[path] = c
	}
	for pattern := range s.Found {
		now.Found[pattern], _ = pattern.Files() // A bad pattern was reported at load, and still matches nothing.
		for _, path := range now.Found[pattern] {
			if _, read := now.Files[path]; !read {
				now.Files[path] = readContent(path)
			}
		}
	}
	return now
}

// Equal reports whether every file has the same content, and every pattern the same matches.
func (s Snapshot) Equal(other Snapshot) bool {
	return maps.EqualFunc(s.Files, other.Files, Content.Equal) && maps.EqualFunc(s.Found, other.Found, slices.Equal)
}
