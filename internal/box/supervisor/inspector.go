//go:build linux

package supervisor

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// inspectorTime is how long an inspector has to answer, which includes starting on a busy host.
	inspectorTime = 5 * time.Second
	// freezeGuestAfter is how long guest code may go on running while the inspector has not answered.
	freezeGuestAfter = 25 * time.Millisecond
)

// An inspector is a process that calls [heldInodes] for the supervisor.
//
// Linux shows a process's files to a thread with the same effective uid, but a current gVisor
// wants the same real uid. No thread of the supervisor may have that, because guest code could
// then signal it. Guest code can kill an inspector, which only makes the next save read every file.
type inspector struct {
	cmd *exec.Cmd
	// socket is the inspector's standard input and output.
	socket *os.File
}

func startInspector(guest identity) (*inspector, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// Only a non-blocking file can have a deadline.
	err = unix.SetNonblock(pair[0], true)
	ours := os.NewFile(uintptr(pair[0]), "inspector")
	theirs := os.NewFile(uintptr(pair[1]), "supervisor")
	defer theirs.Close()

	cmd := exec.Command(home+"/plimsoll-guest", "inspect", fmt.Sprint(guest.uid), fmt.Sprint(guest.gid)) //nolint:noctx // It ends with its socket.
	cmd.Env = []string{"GOMAXPROCS=1"}
	cmd.Stdin = theirs
	cmd.Stdout = theirs
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return &inspector{cmd: cmd, socket: ours}, nil
}

// An inspection is an inspector's answer.
type inspection struct {
	Held  holdings
	Error string
}

// ask returns what the processes hold. It calls freeze if the answer is slow, because guest code may be
// keeping the inspector stopped.
func (i *inspector) ask(pids []int, freeze func() error) (inspection, error) {
	if err := i.resume(freezeGuestAfter); err != nil {
		return inspection{}, err
	}
	question, _ := json.Marshal(pids)
	if _, err := i.socket.Write(append(question, '\n')); err != nil {
		return inspection{}, err
	}
	answers := bufio.NewReader(i.socket)
	if _, err := answers.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) {
		if err := freeze(); err != nil {
			return inspection{}, err
		}
	}
	if err := i.resume(inspectorTime); err != nil {
		return inspection{}, err
	}
	var answer inspection
	err := json.NewDecoder(answers).Decode(&answer)
	return answer, err
}

// resume continues the inspector, which a sweep may have stopped, and sets the time limit for its
// answer.
func (i *inspector) resume(limit time.Duration) error {
	_ = i.cmd.Process.Signal(unix.SIGCONT)
	return i.socket.SetReadDeadline(time.Now().Add(limit))
}

func (i *inspector) close() {
	_ = i.socket.Close()
	_ = i.cmd.Process.Kill()
	_ = i.cmd.Wait()
}

// inspect is `plimsoll-guest inspect UID GID`, the inspector's own side.
func inspect(uidText, gidText string) error {
	uid, uidErr := strconv.Atoi(uidText)
	gid, gidErr := strconv.Atoi(gidText)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	// The saved IDs stay root's, which keeps guest code out of this process's memory and files.
	if err := errors.Join(syscall.Setresgid(gid, gid, 0), syscall.Setresuid(uid, uid, 0)); err != nil {
		return err
	}
	requests := json.NewDecoder(os.Stdin)
	answers := json.NewEncoder(os.Stdout)
	for {
		var pids []int
		if err := requests.Decode(&pids); err != nil {
			return err
		}
		held, err := heldInodes(workDir, pids)
		answer := inspection{Held: held}
		if err != nil {
			answer.Error = err.Error()
		}
		if err := answers.Encode(answer); err != nil {
			return err
		}
	}
}
