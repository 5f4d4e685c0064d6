//go:build linux

package supervisor

import (
	"os"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// An oomCounter follows how often the host's kernel has killed a process of this box for memory.
type oomCounter struct {
	// file is nil in a box with a kernel of its own.
	file *os.File
	// seen is the count at the last look, as text.
	seen string
}

func newOOMCounter() *oomCounter {
	c := &oomCounter{}
	// gVisor can show cgroup files of its own, but it enforces nothing by them and counts no kills.
	if protocol.IsGVisor(describeKernel()) {
		return c
	}
	// The first file is cgroup v2's, and the second is v1's.
	for _, name := range []string{"memory.events", "memory/memory.oom_control"} {
		if file, err := os.Open("/sys/fs/cgroup/" + name); err == nil {
			c.file = file
		}
	}
	c.rose() // Read the starting count.
	return c
}

// rose reports whether there has been a kill since it was last asked.
func (c *oomCounter) rose() bool {
	var content [512]byte
	if c.file == nil {
		return false
	}
	n, _ := c.file.ReadAt(content[:], 0)
	_, count, _ := strings.Cut(string(content[:n]), "oom_kill ")
	count, _, _ = strings.Cut(count, "\n")
	before := c.seen
	c.seen = count
	return count != before
}

// memory reads /proc/meminfo, which describes the box only if it has a kernel of its own. Files count
// as used memory, since the mounts are tmpfs.
func memory() (total, used int64) {
	info := readFields("/proc/meminfo")
	total, _ = strconv.ParseInt(info["MemTotal"], 10, 64)
	available, _ := strconv.ParseInt(info["MemAvailable"], 10, 64)
	return total << 10, (total - available) << 10
}
