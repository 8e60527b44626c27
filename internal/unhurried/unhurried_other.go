//go:build !linux

package unhurried

// Threads does nothing on this system.
func Threads() error { return nil }
