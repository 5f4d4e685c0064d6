//go:build linux

package gvisor

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// The machine's own cgroups are of one version, and runsc sets them right. These files stand for the other cases.
func TestACgroupIsReadBack(t *testing.T) {
	limits := &cgroupLimits{memoryBytes: 1 << 30, cpuQuota: 50_000, tasks: 100}
	for version, files := range map[int]map[string]string{
		1: {
			"memory/box/memory.limit_in_bytes": "1073741824", "cpu/box/cpu.cfs_quota_us": "50000", "pids/box/pids.max": "100",
			"memory/box/cgroup.procs": "7\n42", "cpu/box/cgroup.procs": "42", "pids/box/cgroup.procs": "42",
		},
		2: {"box/memory.max": "1073741824", "box/cpu.max": "50000 100000", "box/pids.max": "100", "box/cgroup.procs": "42"},
	} {
		group := cgroup{root: t.TempDir(), name: "box"}
		write := func(name, content string) {
			path := filepath.Join(group.root, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content+"\n"), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		if version == 2 {
			write("cgroup.controllers", "")
		}
		for name, content := range files {
			write(name, content)
		}
		if err := group.check(42, limits); err != nil {
			t.Errorf("version %d: %v", version, err)
		}
		for name, content := range files {
			for _, unlimited := range []string{"max", "-1", "9223372036854771712"} {
				write(name, unlimited)
				if group.check(42, limits) == nil {
					t.Errorf("%s in %s was accepted", unlimited, name)
				}
			}
			write(name, content)
		}
	}
}
