//go:build !linux

package watch

// openForWriting cannot be told on this system.
func openForWriting(string) bool { return false }
