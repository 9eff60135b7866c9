//go:build !linux

package store

// cramped is never asked: control runs only on Linux.
func cramped(string) bool { return false }
