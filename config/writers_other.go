//go:build !linux

package config

// openForWriting cannot be told on this system.
func openForWriting(string) bool { return false }
