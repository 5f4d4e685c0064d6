package snapshot

import (
	"os"

	"golang.org/x/sys/unix"
)

func anonymousFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("plimsoll-base", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "plimsoll-base"), nil
}

func preferHugePages(region []byte) { _ = unix.Madvise(region, unix.MADV_HUGEPAGE) }

// zeroPages zeroes a region of anonymous memory. It uses madvise, because mapping fresh pages would
// take a lock that holds up every other thread's page faults.
func zeroPages(region []byte) error { return unix.Madvise(region, unix.MADV_DONTNEED) }
