// Package packs holds the built-in packs, which are config files like any other pack.
package packs

import (
	"embed"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Names lists the packs, sorted.
func Names() (names []string) {
	entries, _ := files.ReadDir(".") // it is in memory
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Text gives the file of a pack, and false if there is none of this name.
func Text(name string) ([]byte, bool) {
	text, err := files.ReadFile(name + ".yaml")
	return text, err == nil
}
