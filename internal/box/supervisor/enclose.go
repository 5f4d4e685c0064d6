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
)

// terminationLog is a file of the node's that Kubernetes lets every user of a container write to.
const terminationLog = "/dev/termination-log"

// claimMounts gives the mounts the owners and modes that the provider could not.
func claimMounts(guest identity) error {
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

// enclose is `plimsoll-guest enclose BYTES`, for a whole machine where no engine makes the
// walls. It starts the supervisor in namespaces of its own, and then attaches to it.
func enclose(diskBytes string) error {
	if os.Getpid() == 1 {
		return raiseWalls(diskBytes)
	}
	// This folder is the way in from outside. It can be made once, and so the machine holds one box.
	if err := os.Mkdir(path.Dir(attachSocket), 0o700); err != nil {
		return err
	}
	first := exec.Command(home+"/plimsoll-guest", "enclose", diskBytes) //nolint:noctx // It outlives this process.
	// The supervisor gets a pipe of its own, since whoever started us waits until ours is closed.
	first.Env, first.Stderr = []string{}, struct{ io.Writer }{os.Stderr}
	first.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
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
	select { // For its last words.
	case <-ended:
	case <-time.After(farewellTime):
	}
	return err
}

// raiseWalls leaves this process as a container's first is, and then starts it again.
func raiseWalls(diskBytes string) error {
	bytes, err := strconv.ParseInt(diskBytes, 10, 64)
	if err != nil {
		return err
	}
	door := path.Dir(attachSocket)
	outside, err := os.Open(door)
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
	err = cmp.Or(
		unix.Mount("proc", "/proc", "proc", safe|unix.MS_NOEXEC, ""),
		tmpfs("/tmp", bytes, 0), os.Mkdir(door, 0o700),
		unix.Mount(fmt.Sprint("/proc/self/fd/", outside.Fd()), door, "", unix.MS_BIND, ""),
		tmpfs(workDir, bytes, 0), tmpfs("/dev/shm", min(bytes, 64<<20), 0),
		tmpfs("/run", 4096, 0), // It hides the sockets of the machine's services.
		unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}),
		unix.Sethostname([]byte("sandbox")), os.Chdir("/"),
	)
	for _, dir := range []string{"/proc", "/tmp", door, workDir, "/dev/shm"} {
		err = cmp.Or(err, unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}))
	}
	if err = cmp.Or(err, dropCapabilities()); err != nil {
		return fmt.Errorf("enclosing the box: %w", err)
	}
	return unix.Exec(home+"/plimsoll-guest", []string{"plimsoll-guest", "await"}, nil)
}

// dropCapabilities bounds what root has after this thread's next exec.
func dropCapabilities() error {
	needed := []uintptr{unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_KILL, unix.CAP_CHOWN}
	for capability := range uintptr(64) {
		if slices.Contains(needed, capability) {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) { // Past the kernel's last.
			return err
		}
	}
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return unix.Capset(&header, &sets[0])
}
