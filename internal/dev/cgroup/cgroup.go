// Package cgroup runs a program under a memory limit, for the tests and the soak. It needs Linux and root.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A Group is a cgroup with a limit on its memory, and no swap.
type Group struct{ dir string }

// New makes a group. Call [Group.Remove] once its processes have ended.
func New(bytes int64) (*Group, error) {
	parent := "/sys/fs/cgroup"
	limit := "memory.max"
	noSwap := "memory.swap.max"
	own, _ := os.ReadFile("/proc/self/cgroup")
	if _, v1, ok := strings.Cut(string(own), ":memory:"); ok {
		path, _, _ := strings.Cut(v1, "\n")
		parent = filepath.Join(parent, "memory", path)
		limit = "memory.limit_in_bytes"
		noSwap = "memory.swappiness"
	}
	dir, err := os.MkdirTemp(parent, "plimsoll-test")
	if err != nil {
		return nil, fmt.Errorf("making a cgroup, which needs Linux and root: %w", err)
	}
	g := &Group{dir: dir}
	_ = g.write(noSwap, 0) // A kernel without swap has no such file.
	if err := g.write(limit, bytes); err != nil {
		return nil, errors.Join(err, g.Remove())
	}
	return g, nil
}

func (g *Group) write(name string, value int64) error {
	return os.WriteFile(filepath.Join(g.dir, name), strconv.AppendInt(nil, value, 10), 0)
}

// Enclose changes a command that has not started, so that it joins the group before its program begins.
func (g *Group) Enclose(cmd *exec.Cmd) {
	cmd.Args = append([]string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(g.dir, "cgroup.procs"), cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
}

// Remove removes the group. A helper process can outlast its parent by a moment, so it tries for a while.
func (g *Group) Remove() (err error) {
	for range 100 {
		err = os.Remove(g.dir)
		if err == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

// PeakBytes returns the most memory that a running process has had resident.
func PeakBytes(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10, err
}
