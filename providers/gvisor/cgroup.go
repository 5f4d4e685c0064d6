//go:build linux

package gvisor

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
)

// runsc makes each box's cgroup. This file reads it back, and removes it even if runsc was cut off half way.

const cgroupRoot = "/sys/fs/cgroup"

// cgroupLimits are above those that the supervisor enforces, since reaching one ends the whole box.
type cgroupLimits struct {
	memoryBytes int64
	// cpuQuota is the microseconds of each cpuPeriod.
	cpuQuota int64
	tasks    int64
}

func newCgroupLimits(config *box.Config) *cgroupLimits {
	return &cgroupLimits{
		memoryBytes: config.Limits.MemoryBytes + box.GVisorMemory,
		cpuQuota:    int64(math.Ceil(config.CPUs * cpuPeriod)),
		tasks:       box.GVisorTasks(config.Processes),
	}
}

// A cgroup is named like its box. In version 1, it has a folder under each controller's.
type cgroup struct {
	root, name string
}

func (g cgroup) isVersion2() bool {
	_, err := os.Stat(filepath.Join(g.root, "cgroup.controllers"))
	return err == nil
}

// path returns the path of a controller's file, given its name in each version.
func (g cgroup) path(controller, inVersion1, inVersion2 string) string {
	if g.isVersion2() {
		return filepath.Join(g.root, g.name, inVersion2)
	}
	return filepath.Join(g.root, controller, g.name, inVersion1)
}

// words returns nothing for a file that cannot be read.
func words(path string) []string {
	content, _ := os.ReadFile(path)
	return strings.Fields(string(content))
}

// check fails unless the process is in the cgroup, and that has the limits or lower ones.
func (g cgroup) check(pid int, limits *cgroupLimits) error {
	for _, c := range []struct {
		controller, inVersion1, inVersion2 string
		limit                              int64
	}{
		{"memory", "memory.limit_in_bytes", "memory.max", limits.memoryBytes},
		{"cpu", "cpu.cfs_quota_us", "cpu.max", limits.cpuQuota},
		{"pids", "pids.max", "pids.max", limits.tasks},
	} {
		var found int64
		if setting := words(g.path(c.controller, c.inVersion1, c.inVersion2)); len(setting) > 0 {
			found, _ = strconv.ParseInt(setting[0], 10, 64)
		}
		members := words(g.path(c.controller, "cgroup.procs", "cgroup.procs"))
		if found <= 0 || found > c.limit || !slices.Contains(members, strconv.Itoa(pid)) {
			return fmt.Errorf("the box is not under its %s limit: enable that cgroup controller", c.controller)
		}
	}
	return nil
}

// forbidSwap keeps a box from going past its memory limit on disk. A kernel without swap has no such setting, which
// runsc would take for a failure.
func (g cgroup) forbidSwap() error {
	setting, err := os.OpenFile(g.path("memory", "memory.swappiness", "memory.swap.max"), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = setting.WriteString("0")
	return errors.Join(err, setting.Close())
}

// ranOutOfMemory reports whether the host's kernel has killed any of its processes for memory.
func (g cgroup) ranOutOfMemory() bool {
	events := words(g.path("memory", "memory.oom_control", "memory.events"))
	i := slices.Index(events, "oom_kill")
	return i >= 0 && i+1 < len(events) && events[i+1] != "0"
}

// remove fails while the cgroup has a process. It is no error if there is no such cgroup.
func (g cgroup) remove() (err error) {
	dirs := []string{filepath.Join(g.root, g.name)}
	if !g.isVersion2() {
		dirs, _ = filepath.Glob(filepath.Join(g.root, "*", g.name))
	}
	for _, dir := range dirs {
		if _, missing := os.Stat(dir); missing == nil {
			err = errors.Join(err, os.Remove(dir))
		}
	}
	return err
}
