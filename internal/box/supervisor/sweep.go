//go:build linux

package supervisor

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// sweepTime is how long guest processes have to die before the box is given up.
const sweepTime = 8 * time.Second

// A sweeper ends the processes that guest code leaves behind.
type sweeper struct {
	proc     *os.File
	judgeUID int
	// trusted are the processes that belonged to root or to the judge at the last scan. A sweep never
	// kills them.
	trusted []int
	// zombies counts the dead processes that the last scan could not reap, because their parents are
	// alive.
	zombies int
	// reaped counts those that it did reap.
	reaped int
	// stoppedStrays is set while a paused cell's other processes may be stopped.
	stoppedStrays bool
}

// sweep kills all guest processes but those in keep, until a scan finds none. It reports whether it
// found any, in which case the kept ones are left stopped.
func (s *sweeper) sweep(keep []int) (stopped bool, _ error) {
	for start := time.Now(); time.Since(start) < sweepTime; time.Sleep(time.Millisecond) {
		strays, err := s.scan(keep)
		if err == nil && len(strays) == 0 && s.zombies > 0 && s.reaped > 0 {
			continue // A parent may have died during the scan, and left us its zombies.
		}
		if err != nil || len(strays) == 0 {
			if stopped {
				for _, pid := range s.trusted {
					_ = unix.Kill(pid, unix.SIGCONT)
				}
			}
			return stopped, err
		}
		// Stop everything first: one signal to all processes is the only step that a fork bomb cannot outrun.
		_ = unix.Kill(-1, unix.SIGSTOP)
		stopped = true
		for _, pid := range strays {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	return stopped, errors.New("guest processes would not end")
}

// stop is sweep for a box with a paused cell. It stops the guest processes, and kills none.
func (s *sweeper) stop(keep []int) (stopped bool, _ error) {
	strays, err := s.scan(keep)
	if err != nil || len(strays) == 0 {
		return false, err
	}
	_ = unix.Kill(-1, unix.SIGSTOP)
	for _, pid := range s.trusted {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
	s.stoppedStrays = true
	return true, nil
}

// proceed undoes stop, for all but the processes in keep.
func (s *sweeper) proceed(keep []int) error {
	if !s.stoppedStrays {
		return nil
	}
	s.stoppedStrays = false
	strays, err := s.scan(keep)
	for _, pid := range strays {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
	return err
}

// scan returns the guest processes that should be killed, and reaps the zombies that it can.
func (s *sweeper) scan(keep []int) (strays []int, _ error) {
	if _, err := s.proc.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	names, err := s.proc.Readdirnames(-1)
	s.trusted = s.trusted[:0]
	s.zombies = 0
	s.reaped = 0
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil || pid == 1 || slices.Contains(keep, pid) {
			continue
		}
		status := readFields("/proc/" + name + "/status")
		switch {
		case status["Uid"] == "0" || status["Uid"] == strconv.Itoa(s.judgeUID):
			s.trusted = append(s.trusted, pid)
		case status["State"] == "Z" && onlyThread(name): // A zombie's other threads can be alive.
			if reaped, _ := unix.Wait4(pid, nil, unix.WNOHANG, nil); reaped == pid {
				s.reaped++
			} else {
				s.zombies++
			}
		default:
			// This includes a process that has just gone. It may have forked first, so another scan is needed.
			strays = append(strays, pid)
		}
	}
	return strays, err
}

func onlyThread(pid string) bool {
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	return len(threads) <= 1
}
