//go:build !linux

package agent

// ReleaseStartupMemory does something only on Linux.
func ReleaseStartupMemory() {}
