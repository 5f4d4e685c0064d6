//go:build linux

package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A process is one that the supervisor started.
type process struct {
	pid    int
	exited chan struct{}
	// status is set once exited is closed. It is 128 plus the signal's number for a kill.
	status int
}

// start runs a program as the user, with files as its descriptors from 1 on, and env added to its
// environment. If files[0] is nil, the program's output is dropped.
func (u *user) start(files []*os.File, env []string, args ...string) (*process, error) {
	cmd := exec.Command(args[0], args[1:]...) //nolint:noctx // A sweep ends it.
	cmd.Dir = u.dir
	cmd.Env = slices.Concat(u.env, env)
	cmd.ExtraFiles = files[2:]
	if files[0] != nil {
		cmd.Stdout = files[0]
		cmd.Stderr = files[1]
	}
	// The process gets its own group, but not its own Unix session. With one, gVisor would send SIGHUP to
	// the stopped, orphaned group when a child died.
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setpgid:    true,
		Credential: &syscall.Credential{Uid: uint32(u.uid), Gid: uint32(u.gid)},
	}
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
		p.status = exitStatus(cmd.ProcessState)
	}()
	return p, nil
}

// exitStatus returns a process's status as a shell would report it. state is nil if a sweep reaped the
// process before Wait could, which counts as a kill.
func exitStatus(state *os.ProcessState) int {
	if state == nil {
		return 128 + int(unix.SIGKILL)
	}
	status := state.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// signal does nothing once the process has ended, since its pid may have been reused.
func (p *process) signal(signal unix.Signal) {
	if p.alive() {
		_ = unix.Kill(p.pid, signal)
	}
}
