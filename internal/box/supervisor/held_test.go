//go:build linux

package supervisor

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestHeldInodesAreThoseThatCanBeWrittenWithoutAnOpen(t *testing.T) {
	const notMapped = 0
	for _, c := range []struct {
		name    string
		path    string
		flags   int
		mapping int
		held    bool
	}{
		{"open for writing", "/work/a", unix.O_WRONLY, notMapped, true},
		{"open for both", "/work/d/a b", unix.O_RDWR, notMapped, true},
		{"open for reading", "/work/a", unix.O_RDONLY, notMapped, false},
		{"in a shared mapping", "/work/a", unix.O_RDWR, unix.MAP_SHARED, true},
		{"in a private mapping", "/work/a", unix.O_RDWR, unix.MAP_PRIVATE, false},
		{"open elsewhere", "/work2/a", unix.O_RDWR, notMapped, false},
		{"mapped elsewhere", "/work2/a", unix.O_RDWR, unix.MAP_SHARED, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, err := filepath.EvalSymlinks(t.TempDir())
			must(t, err)
			put(t, dir+c.path, "x")
			file, err := os.OpenFile(dir+c.path, c.flags, 0)
			must(t, err)
			defer file.Close()
			if c.mapping != notMapped {
				mapped, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, c.mapping)
				must(t, err, file.Close())
				t.Cleanup(func() { _ = unix.Munmap(mapped) })
			}

			var want []uint64
			if c.held {
				var stat unix.Stat_t
				must(t, unix.Stat(dir+c.path, &stat))
				want = []uint64{stat.Ino}
			}
			got, err := heldInodes(dir+"/work", []int{os.Getpid()})
			if err != nil || !slices.Equal(append(got.Open, got.Mapped...), want) {
				t.Errorf("got %v, %v, want %v", got, err, want)
			}
		})
	}
}

// An empty answer would let a save miss a change.
func TestHeldInodesFailsForAProcessThatItCannotSee(t *testing.T) {
	const noSuchProcess = 1 << 30
	if held, err := heldInodes(t.TempDir(), []int{noSuchProcess}); err == nil {
		t.Errorf("got %v", held)
	}
}
