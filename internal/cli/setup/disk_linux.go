package setup

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// freeBytes returns the room on the disk that holds a folder, or that will hold it once it is made.
func freeBytes(dir string) int64 {
	var disk unix.Statfs_t
	for unix.Statfs(dir, &disk) != nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return int64(disk.Bavail * uint64(disk.Bsize))
}
