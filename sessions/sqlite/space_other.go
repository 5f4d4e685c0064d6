//go:build !linux && !darwin

package sqlite

// diskSpace returns zeros, since the room is not measured on these systems.
func diskSpace(string) (free, total int64) { return 0, 0 }
