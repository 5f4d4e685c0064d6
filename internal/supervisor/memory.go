//go:build linux

package supervisor

import (
	"cmp"
	"strconv"
)

// oomKills is how often the host's kernel has killed a process of this box for memory.
func oomKills() string {
	return cmp.Or(readFields("/sys/fs/cgroup/memory.events")["oom_kill"], readFields("/sys/fs/cgroup/memory/memory.oom_control")["oom_kill"])
}

// memoryInUse is for a box with a kernel of its own. It includes the files.
func memoryInUse() int64 {
	info := readFields("/proc/meminfo")
	total, _ := strconv.ParseInt(info["MemTotal"], 10, 64)
	available, _ := strconv.ParseInt(info["MemAvailable"], 10, 64)
	return (total - available) << 10
}
