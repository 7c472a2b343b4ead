package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxFolderEntries bounds a walk, so that a folder given by mistake, such as a home folder, is refused quickly.
const maxFolderEntries = 50_000

// Pattern chooses files. With no Dir, Glob is a whole path as filepath.Glob takes it. With one, Glob is matched against
// the paths below that folder, and ** in it crosses folders.
type Pattern struct{ Dir, Glob string }

// Files gives the paths of the files that the pattern chooses now. As a shell does, it leaves out hidden files, such as
// an editor's locks.
func (p Pattern) Files() ([]string, error) {
	if p.Dir != "" {
		files, _, err := p.Walk()
		return files, err
	}
	matches, err := filepath.Glob(p.Glob)
	return slices.DeleteFunc(matches, func(path string) bool {
		if matchedDotName(p.Glob, path) {
			return true
		}
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}), err
}

// matchedDotName reports whether a wildcard in pattern matched a name in path that starts with a dot.
func matchedDotName(pattern, path string) bool {
	for ; pattern != path && path != filepath.Dir(path); pattern, path = filepath.Dir(pattern), filepath.Dir(path) {
		if filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.' {
			return true
		}
	}
	return false
}

// Walk gives the files that a pattern with a Dir chooses, and the folders in which it looked. It follows the links that
// stay inside Dir.
func (p Pattern) Walk() (files, folders []string, err error) {
	if !doublestar.ValidatePattern(p.Glob) {
		return nil, nil, fmt.Errorf("%q is not a valid pattern", p.Glob)
	}
	root, err := RealPath(p.Dir)
	w := walk{glob: p.Glob, root: root}
	if err == nil {
		err = w.folder(p.Dir, "", []string{root})
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot read the folder %s: %w", pathErr.Path, pathErr.Err)
	}
	return w.files, w.folders, err
}

type walk struct {
	// root is the folder that is walked, with its links resolved.
	glob, root     string
	files, folders []string
	entries        int
}

// folder walks dir, whose path from the root is prefix. Inside has the real paths of the folders that lead to it, and its own.
func (w *walk) folder(dir, prefix string, inside []string) error {
	w.folders = append(w.folders, dir)
	entries, err := os.ReadDir(dir)
	if w.entries += len(entries); w.entries > maxFolderEntries {
		return fmt.Errorf("%s holds more than %d files and folders", w.root, maxFolderEntries)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		name, mode := entries[i].Name(), entries[i].Type()
		path, target := filepath.Join(dir, name), filepath.Join(inside[len(inside)-1], name)
		if mode == fs.ModeSymlink {
			target, _ = RealPath(path) // a broken link stays a link, and so is left out
			if info, err := os.Stat(target); err == nil && Within(w.root, target) {
				mode = info.Mode()
			}
		}
		switch {
		case name[0] == '.':
		case mode.IsRegular() && doublestar.MatchUnvalidated(w.glob, prefix+name):
			w.files = append(w.files, path)
		case mode.IsDir() && !slices.Contains(inside, target) && w.reaches(prefix+name+"/"):
			err = w.folder(path, prefix+name+"/", append(inside, target))
		}
	}
	return err
}

// reaches reports whether the glob can match as deep as inside a folder.
func (w *walk) reaches(folder string) bool {
	return strings.Contains(w.glob, "**") || strings.Count(folder, "/") <= strings.Count(w.glob, "/")
}

// RealPath gives a path as an absolute one with no links in it.
func RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Within reports whether a path is root, or lies below it. It goes by their text.
func Within(root, path string) bool {
	rest, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(rest)
}

// EscapeGlob returns a pattern that matches only path.
func EscapeGlob(path string) string {
	return strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path)
}
