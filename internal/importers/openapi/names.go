package openapi

import "mcpproxy/internal/importers"

const maxName = importers.MaxName

// nameSet hands out names that every client accepts, each only once.
type nameSet importers.Names

func cleanName(wanted string) string { return importers.CleanName(wanted) }

func (taken nameSet) claim(identity string, choices ...string) string {
	return importers.Names(taken).Claim(identity, choices...)
}
