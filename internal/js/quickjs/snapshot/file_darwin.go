package snapshot

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func anonymousFile() (*os.File, error) {
	file, err := os.CreateTemp("", "plimsoll-base")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func preferHugePages([]byte) {}

// zeroPages maps fresh pages over region, because on macOS no madvise call promises zeros.
func zeroPages(region []byte) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&region[0]), uintptr(len(region)), access, zeroed|unix.MAP_FIXED)
	return err
}
