//go:build linux

package gvisor

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file runs runsc, and finds the processes that it leaves running.

// runsc returns a command of runsc's for the box. runsc keeps its own state in the box's folder.
func (b *sandboxBox) runsc(ctx context.Context, args ...string) *exec.Cmd {
	flags := []string{"--root=" + inBoxFolder, "--network=none", "--overlay2=none", "--host-settings=ignore"}
	// A session of its own keeps a terminal's Ctrl-C, which is for the daemon, from the box.
	attributes := &syscall.SysProcAttr{Setsid: true}
	if b.provider.rootless() {
		flags = append(flags, "--ignore-cgroups")
		// runsc's own --rootless cannot restore. As root of a user namespace, it can.
		attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	cmd := exec.CommandContext(ctx, b.provider.files.RunscPath(b.template.runsc), slices.Concat(flags, args, []string{b.id()})...)
	cmd.Dir = b.folder.Dir()
	cmd.Env = []string{} // The daemon's has its secrets.
	cmd.SysProcAttr = attributes
	return cmd
}

// runscError adds what runsc said to the error of one of its commands.
func runscError(command string, err error, output []byte) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("runsc %s: %w: %.600q", command, err, bytes.TrimSpace(output))
}

// belongsTo reports whether a process is running, and is runsc or gVisor's kernel for this box. Each has the
// box's ID, which is random, as its last argument.
func belongsTo(pid int, id string) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	args := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
	return args[len(args)-1] == id && slices.Contains(args, "--root="+inBoxFolder)
}

// kernelPID returns the process of the kernel of the box in a folder, or 0 if that is not running.
func kernelPID(dir string) int {
	text, _ := os.ReadFile(filepath.Join(dir, pidFile))
	pid, _ := strconv.Atoi(string(text))
	if !belongsTo(pid, filepath.Base(dir)) {
		return 0
	}
	return pid
}

// killAll ends a box's processes, and reports whether there were any. It looks at every process, because runsc may
// have been cut off before it wrote a pid down. The guest's processes end with their kernel.
func killAll(id string) (found bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && belongsTo(pid, id) {
			found = true
			kill(pid, id)
		}
	}
	return found
}

// kill checks the process again once it has a handle on it, since a pid can be reused.
func kill(pid int, id string) {
	process, _ := os.FindProcess(pid)
	if belongsTo(pid, id) {
		_ = process.Kill()
	}
	_ = process.Release()
}
