//go:build linux

package supervisor

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// unsizedMounts are the writable folders that the runtime made with no size, or too large a one.
// Kata and some versions of gVisor's containerd shim do that, whatever the pod asks for. The
// supervisor then enforces their limits itself, by looking at how full they are.
type unsizedMounts []protocol.Mount

// boundUnsizedMounts finds those folders. If there are any, it has the kernel limit the size of
// each file, so that the usual runaway, one file that grows, fails just as on a full disk.
func boundUnsizedMounts(diskBytes int64) (unsizedMounts, error) {
	var unsized unsizedMounts
	for _, mount := range protocol.Mounts(diskBytes) {
		capacity, _ := mountUsage(mount.Dir)
		if !protocol.IsSized(capacity, diskBytes) {
			unsized = append(unsized, mount)
		}
	}
	if len(unsized) == 0 {
		return nil, nil
	}
	limit := unix.Rlimit{Cur: uint64(diskBytes), Max: uint64(diskBytes)}
	if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return nil, fmt.Errorf("limiting the size of files: %w", err)
	}
	return unsized, nil
}

// mountUsage returns a file system's size and how much of it is used, in bytes. Both are zero if it
// does not say.
func mountUsage(dir string) (capacity, used int64) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0, 0
	}
	return int64(stat.Blocks) * stat.Bsize, int64(stat.Blocks-stat.Bfree) * stat.Bsize
}

// overfull returns the folders that hold more than their limits.
func (m unsizedMounts) overfull() (over []protocol.Mount) {
	for _, mount := range m {
		if _, used := mountUsage(mount.Dir); used > wholePages(mount.Bytes) {
			over = append(over, mount)
		}
	}
	return over
}

// diskLimitError is the result of a call that took a mount past its limit. consequence ends its
// message.
func diskLimitError(mount protocol.Mount, consequence string) sandbox.Execution {
	return sandbox.Execution{Outcome: sandbox.OutcomeError, Error: &sandbox.GuestError{
		Name:    "DiskLimitError",
		Message: fmt.Sprintf("%s went past its limit of %s%s", mount.Dir, size.Format(mount.Bytes), consequence),
	}}
}

// shrinkMounts runs after the code has ended, and keeps a session from filling a folder a little
// with each call. It empties a scratch folder that is past its limit. If any mount is still too
// full after that, the call is not saved, and the host drops this box.
func (c *call) shrinkMounts() error {
	over := c.unsized.overfull()
	if len(over) == 0 {
		return nil
	}
	if err := c.freeze(); err != nil {
		return err
	}
	for _, mount := range over {
		if mount.Dir == workDir {
			c.done = diskLimitError(mount, "")
			continue
		}
		c.done = diskLimitError(mount, ", and was emptied")
		for more := true; more; {
			var err error
			if more, err = c.wipeLevel(mount.Dir); err != nil {
				return fmt.Errorf("emptying %s: %w", mount.Dir, err)
			}
		}
	}
	// A deleted file takes up room for as long as an interpreter holds it open.
	if len(c.unsized.overfull()) > 0 {
		for _, in := range c.interpreters {
			in.close()
		}
	}
	return nil
}
