//go:build !linux

package setup

// freeBytes does not matter here, since the first check refuses any system but Linux.
func freeBytes(string) int64 { return 0 }
