package sqlite

import (
	"os"

	"golang.org/x/sys/unix"
)

// flush puts the file's data on the disk. It leaves out the file's times, which would cost a second write.
func flush(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }
