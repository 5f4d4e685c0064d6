//go:build linux

package supervisor

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// An identity is a uid and a gid.
type identity struct{ uid, gid int }

// identities returns those of guest code and of a trial's judge. They are the image's, unless the box
// needs uids of its own: a shared kernel counts a uid's processes across all its boxes.
func identities(own bool) (guest, judge identity) {
	guest, judge = identity{1000, 1000}, identity{1001, 1001}
	if own {
		guest.uid = 1<<30 + 2*rand.IntN(1<<28)
		judge.uid = guest.uid + 1
	}
	return guest, judge
}

// The main thread's identity is the process's, so no goroutine may borrow it.
func init() { runtime.LockOSThread() }

// A user is an identity without privileges, with a directory of its own.
type user struct {
	identity
	dir string
	env []string
	// chores run on a thread that has the user's rights to files and no more.
	chores chan func()
}

func newUser(id identity, dir string, threads int) (*user, error) {
	u := &user{identity: id, dir: dir, chores: make(chan func()), env: []string{
		"PATH=" + home + "/env/bin:/usr/local/bin:/usr/bin:/bin", "HOME=/tmp", "USER=guest", "LANG=C.UTF-8", "TZ=UTC",
		fmt.Sprint("OMP_NUM_THREADS=", threads), fmt.Sprint("OPENBLAS_NUM_THREADS=", threads),
	}}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // For good.
		const unchanged = ^uintptr(0)
		// The raw calls change this thread alone. Its real uid stays root's, so the user cannot signal it.
		for _, call := range [][2]int{{unix.SYS_SETRESGID, id.gid}, {unix.SYS_SETRESUID, id.uid}} {
			if _, _, errno := unix.RawSyscall(uintptr(call[0]), unchanged, uintptr(call[1]), unchanged); errno != 0 {
				started <- fmt.Errorf("becoming user %d: %w", id.uid, errno)
				return
			}
		}
		close(started)
		for chore := range u.chores {
			chore()
		}
	}()
	return u, <-started
}

func (u *user) do(chore func()) {
	done := make(chan struct{})
	u.chores <- func() {
		defer close(done)
		chore()
	}
	<-done
}

// A process is one that the supervisor started.
type process struct {
	pid    int
	exited chan struct{}
	// status is set once exited is closed. It is 128 plus the signal's number for a kill.
	status int
}

// start runs a program as the user, with files as its descriptors from 1 on, and env added to its environment.
// If the first is nil, its output goes nowhere.
func (u *user) start(files []*os.File, env []string, args ...string) (*process, error) {
	cmd := exec.Command(args[0], args[1:]...) //nolint:noctx // A sweep ends it.
	cmd.Dir, cmd.Env, cmd.ExtraFiles = u.dir, slices.Concat(u.env, env), files[2:]
	if files[0] != nil {
		cmd.Stdout, cmd.Stderr = files[0], files[1]
	}
	// Not a session of its own: gVisor would hang up on its stopped, orphaned group when a child dies.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: &syscall.Credential{Uid: uint32(u.uid), Gid: uint32(u.gid)}}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, exited: make(chan struct{})}
	// When memory runs out, the kernel should take guest code and leave the supervisor and the judge.
	if u.dir == workDir {
		u.do(func() { _ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.pid), []byte("1000"), 0) })
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
		if p.status = 128 + int(unix.SIGKILL); cmd.ProcessState == nil {
			return // A sweep has reaped it.
		}
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			p.status = 128 + int(status.Signal())
		} else {
			p.status = status.ExitStatus()
		}
	}()
	return p, nil
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal unix.Signal) {
	if p.alive() {
		_ = unix.Kill(p.pid, signal)
	}
}
