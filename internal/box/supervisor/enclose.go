//go:build linux

package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// terminationLog is a file of the node's that Kubernetes lets every user of a container write to.
const terminationLog = "/dev/termination-log"

// setMountOwners gives the mounts the owners and modes that the provider could not.
func setMountOwners(guest identity) error {
	err := errors.Join(
		unix.Chmod(workDir, 0o755), unix.Chown(workDir, guest.uid, guest.gid),
		unix.Chmod("/tmp", 0o1777), unix.Chmod("/dev/shm", 0o1777),
	)
	if closed := unix.Chmod(terminationLog, 0o600); !errors.Is(closed, fs.ErrNotExist) {
		err = errors.Join(err, closed)
	}
	if err != nil {
		return fmt.Errorf("preparing the mounts: %w", err)
	}
	return nil
}

// enclose is `plimsoll-guest enclose BYTES`, for a whole machine, where no container engine isolates
// the box. It runs itself again in new namespaces, where it becomes the supervisor, and then attaches
// to that process.
func enclose(diskBytes string) error {
	if os.Getpid() == 1 {
		return isolate(diskBytes)
	}
	// The attach socket's folder is shared with the new namespaces. Making it fails the second time, so a
	// machine holds only one box.
	if err := os.Mkdir(path.Dir(attachSocket), 0o700); err != nil {
		return err
	}
	first := exec.Command(home+"/plimsoll-guest", "enclose", diskBytes) //nolint:noctx // It outlives this process.
	// Wrapping os.Stderr makes exec give the supervisor a pipe of its own. It must not inherit ours,
	// because whoever started this process waits until that is closed.
	first.Env = []string{}
	first.Stderr = struct{ io.Writer }{os.Stderr}
	first.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
	}
	if err := first.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		defer close(ended)
		ended <- first.Wait()
	}()
	err := offerStream(ended)
	// If the supervisor is failing, wait a moment so that its error message is copied out.
	select {
	case <-ended:
	case <-time.After(flushTime):
	}
	return err
}

// isolate gives this process the mounts and capabilities that a container's first process would have,
// and then executes the supervisor in its place.
func isolate(diskBytes string) error {
	bytes, err := strconv.ParseInt(diskBytes, 10, 64)
	if err != nil {
		return err
	}
	attachDir := path.Dir(attachSocket)
	outside, err := os.Open(attachDir)
	if err != nil {
		return err
	}
	defer outside.Close()
	const safe = unix.MS_NOSUID | unix.MS_NODEV
	tmpfs := func(dir string, bytes int64, flags uintptr) error {
		return unix.Mount("tmpfs", dir, "tmpfs", safe|flags, fmt.Sprint("mode=0755,size=", bytes))
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Propagation: unix.MS_PRIVATE}); err != nil {
		return fmt.Errorf("enclosing the box, which needs Linux 5.12: %w", err)
	}
	// Every step runs, in order, and the first error is kept.
	err = cmp.Or(
		unix.Mount("proc", "/proc", "proc", safe|unix.MS_NOEXEC, ""),
		tmpfs("/tmp", bytes, 0),
		// The new /tmp hides the attach socket's folder, so that is mounted back from its descriptor.
		os.Mkdir(attachDir, 0o700),
		unix.Mount(fmt.Sprint("/proc/self/fd/", outside.Fd()), attachDir, "", unix.MS_BIND, ""),
		tmpfs(workDir, bytes, 0),
		tmpfs("/dev/shm", min(bytes, protocol.MaxSharedMemory), 0),
		tmpfs("/run", 4096, 0), // This hides the sockets of the machine's services.
		unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}),
		unix.Sethostname([]byte("sandbox")),
		os.Chdir("/"),
	)
	for _, dir := range []string{"/proc", "/tmp", attachDir, workDir, "/dev/shm"} {
		err = cmp.Or(err, unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}))
	}
	if err = cmp.Or(err, dropCapabilities()); err != nil {
		return fmt.Errorf("enclosing the box: %w", err)
	}
	return unix.Exec(home+"/plimsoll-guest", []string{"plimsoll-guest", "await"}, nil)
}

// dropCapabilities limits root, from this thread's next exec, to the capabilities that the supervisor
// needs.
func dropCapabilities() error {
	needed := []uintptr{unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_KILL, unix.CAP_CHOWN}
	for capability := range uintptr(64) {
		if slices.Contains(needed, capability) {
			continue
		}
		// EINVAL means that the kernel has no capability with this number.
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable = 0
	sets[1].Inheritable = 0
	return unix.Capset(&header, &sets[0])
}
