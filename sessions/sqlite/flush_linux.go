package sqlite

import (
	"os"

	"golang.org/x/sys/unix"
)

// flush leaves out the file's times, which would cost a second write.
func flush(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }
