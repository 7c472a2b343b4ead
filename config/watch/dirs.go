package watch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"

	"mcpproxy/config/node"
)

// directories watches every directory in which a change could alter what a set of paths leads to.
// Files themselves are not watched: editors and Kubernetes replace them, and a watch would stay with the old one.
type directories struct {
	events  *fsnotify.Watcher
	watched map[string]bool
	// names and patterns are the entries that matter in those directories, with no links in their parents.
	names    map[string]bool
	patterns []string
	// whole has the directories in which every entry matters.
	whole map[string]bool
}

func (d *directories) isRelevant(path string) bool {
	path = filepath.Clean(path)
	return d.names[path] || d.watched[path] || d.whole[filepath.Dir(path)] || slices.ContainsFunc(d.patterns, func(pattern string) bool {
		ok, _ := filepath.Match(pattern, path) // A bad pattern matches nothing.
		return ok
	})
}

// update moves the watches to where the files and globs of s now lead.
func (d *directories) update(s node.Snapshot) {
	old := d.watched
	d.watched, d.names, d.whole, d.patterns = map[string]bool{}, map[string]bool{}, map[string]bool{}, nil
	for path, c := range s.Files {
		if !c.Stream {
			d.watchPath(path)
		}
	}
	for pattern := range s.Found {
		if pattern.Dir == "" {
			d.watchGlob(pattern.Glob)
		} else {
			d.watchTree(pattern)
		}
	}
	for dir := range old {
		if !d.watched[dir] {
			_ = d.events.Remove(dir) // A deleted directory has lost its watch already.
		}
	}
}

func (d *directories) add(dir string) {
	if !d.watched[dir] {
		d.watched[dir] = true
		_ = d.events.Add(dir) // The poll covers a directory that cannot be watched.
	}
}

func (d *directories) watchTree(pattern node.Pattern) {
	_, folders, _ := pattern.Walk() // The load has reported what can't be read.
	for _, folder := range append(folders, pattern.Dir) {
		if dir, ok := d.watchPath(folder); ok {
			d.add(dir)
			d.whole[dir] = true
		}
	}
}

func (d *directories) watchGlob(pattern string) {
	parent := filepath.Dir(pattern)
	dirs := []string{parent}
	if strings.ContainsAny(parent, "*?[") && parent != pattern {
		d.watchGlob(parent)
		dirs, _ = filepath.Glob(parent) // A bad pattern matches nothing.
	}
	for _, dir := range dirs {
		if dir, ok := d.watchPath(dir); ok {
			d.add(dir)
			d.patterns = append(d.patterns, filepath.Join(node.EscapeGlob(dir), filepath.Base(pattern)))
		}
	}
}

// watchPath walks path as the system would, and watches each link on the way and the entry at which the walk ends.
// It returns that entry and whether it exists.
func (d *directories) watchPath(path string) (string, bool) {
	const separator, maxLinks = string(filepath.Separator), 40
	path, err := filepath.Abs(path)
	if err != nil {
		return "", false
	}
	var at string
	var rest []string
	enter := func(path string) {
		if filepath.IsAbs(path) {
			volume := filepath.VolumeName(path)
			at, path = volume+separator, path[len(volume):]
		}
		rest = append(strings.Split(path, separator), rest...)
	}
	enter(path)
	for links := 0; len(rest) > 0 && links < maxLinks; {
		entry := filepath.Join(at, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(entry)
		if err == nil && info.Mode()&os.ModeSymlink == 0 && len(rest) > 0 {
			at = entry
			continue
		}
		d.add(at)
		d.names[entry] = true
		target, linkErr := os.Readlink(entry)
		if linkErr != nil {
			return entry, err == nil
		}
		enter(target)
		links++
	}
	return "", false
}
