//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// holdings are the inodes of the files that processes can change without opening anything.
type holdings struct {
	// Open are those that they have open for writing, and Mapped those in a shared mapping.
	Open, Mapped []uint64
}

// heldInodes returns what the processes hold beneath root.
func heldInodes(root string, pids []int) (held holdings, _ error) {
	for _, pid := range pids {
		proc := fmt.Sprint("/proc/", pid)
		open, err := openForWriting(root, proc)
		if err != nil {
			return holdings{}, err
		}
		mapped, err := sharedMappings(root, proc)
		if err != nil {
			return holdings{}, err
		}
		held.Open = append(held.Open, open...)
		held.Mapped = append(held.Mapped, mapped...)
	}
	return held, nil
}

// openForWriting returns the inodes beneath root that one process has open. proc is its folder in
// /proc. A file whose flags cannot be read counts as open for writing.
func openForWriting(root, proc string) ([]uint64, error) {
	fds, err := os.ReadDir(proc + "/fd")
	if err != nil {
		return nil, err
	}
	var inodes []uint64
	for _, fd := range fds {
		link := proc + "/fd/" + fd.Name()
		target, err := os.Readlink(link)
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return nil, err
		}
		if !strings.HasPrefix(target, root+"/") {
			continue
		}
		flags, err := strconv.ParseUint(readFields(proc + "/fdinfo/" + fd.Name())["flags"], 8, 64)
		if err == nil && flags&unix.O_ACCMODE == unix.O_RDONLY {
			continue
		}
		var stat unix.Stat_t
		if err := unix.Stat(link, &stat); err != nil {
			return nil, err
		}
		inodes = append(inodes, stat.Ino)
	}
	return inodes, nil
}

// sharedMappings returns the inodes beneath root that one process has mapped with MAP_SHARED.
func sharedMappings(root, proc string) ([]uint64, error) {
	mappings, err := os.ReadFile(proc + "/maps")
	var inodes []uint64
	for line := range strings.Lines(string(mappings)) {
		if !strings.Contains(line, " "+root+"/") {
			continue
		}
		// The fields are the addresses, the rights, the offset, the device, the inode and the path.
		fields := strings.Fields(line)
		if len(fields) > 5 && strings.HasSuffix(fields[1], "s") {
			inode, _ := strconv.ParseUint(fields[4], 10, 64)
			inodes = append(inodes, inode)
		}
	}
	return inodes, err
}

// findHeld calls [heldInodes] on the work directory, with the guest's rights. It starts an [inspector]
// if the kernel does not let a thread of the supervisor look.
func (b *box) findHeld(pids []int) (held holdings, err error) {
	if b.inspector == nil {
		b.guest.do(func() { held, err = heldInodes(workDir, pids) })
		if !errors.Is(err, fs.ErrPermission) {
			return held, err
		}
		b.inspector, err = startInspector(b.guest.identity)
		if err != nil {
			return holdings{}, err
		}
	}
	answer, err := b.inspector.ask(pids, b.freeze)
	if err != nil {
		b.inspector.close()
		b.inspector = nil
		return holdings{}, err
	}
	if answer.Error != "" {
		return holdings{}, errors.New(answer.Error)
	}
	return answer.Held, nil
}
