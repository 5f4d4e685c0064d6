package sqlite

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// flush puts the file's data on the disk. It leaves out the file's times, which would cost a second write.
func flush(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }

// allocate takes room on the disk for a stretch of the file, without writing where it can.
func allocate(file *os.File, offset, bytes int64) error {
	if err := unix.Fallocate(int(file.Fd()), 0, offset, bytes); !errors.Is(err, unix.EOPNOTSUPP) {
		return err
	}
	return fill(file, offset, bytes)
}
