//go:build linux || darwin

package sqlite

import "golang.org/x/sys/unix"

// diskSpace returns the free and the total bytes of the file system that holds path, or zeros.
func diskSpace(path string) (free, total int64) {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil {
		return 0, 0
	}
	block := uint64(stat.Bsize)
	return int64(stat.Bavail * block), int64(stat.Blocks * block)
}
