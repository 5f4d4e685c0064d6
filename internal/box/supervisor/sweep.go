//go:build linux

package supervisor

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const sweepTime = 8 * time.Second

// A sweeper ends the processes that guest code leaves behind.
type sweeper struct {
	proc     *os.File
	judgeUID int
	// ours are the pids that were last seen to be root's, such as the parser's, or the judge's.
	ours []int
	// zombies counts the dead that the last scan could not reap.
	zombies int
}

// sweep kills all guest processes but those to keep, until a scan finds none. It
// reports whether it had to, in which case the kept ones are left stopped.
func (s *sweeper) sweep(keep []int) (stopped bool, _ error) {
	for start := time.Now(); time.Since(start) < sweepTime; time.Sleep(time.Millisecond) {
		strays, err := s.scan(keep)
		if err != nil || len(strays) == 0 {
			for _, pid := range s.ours {
				if stopped {
					_ = unix.Kill(pid, unix.SIGCONT)
				}
			}
			return stopped, err
		}
		// One signal to all is the only step that a fork bomb cannot outrun.
		_ = unix.Kill(-1, unix.SIGSTOP)
		stopped = true
		for _, pid := range strays {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	return stopped, errors.New("guest processes would not end")
}

func (s *sweeper) scan(keep []int) (strays []int, _ error) {
	if _, err := s.proc.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	names, err := s.proc.Readdirnames(-1)
	s.ours, s.zombies = s.ours[:0], 0
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil || pid == 1 || slices.Contains(keep, pid) {
			continue
		}
		status := readFields("/proc/" + name + "/status")
		switch {
		case status["Uid"] == "0" || status["Uid"] == strconv.Itoa(s.judgeUID):
			s.ours = append(s.ours, pid)
		case status["State"] == "Z" && onlyThread(name): // A zombie's other threads can be alive.
			if reaped, _ := unix.Wait4(pid, nil, unix.WNOHANG, nil); reaped != pid {
				s.zombies++
			}
		default:
			// One that has just gone may have forked first, so it too calls for another scan.
			strays = append(strays, pid)
		}
	}
	return strays, err
}

func onlyThread(pid string) bool {
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	return len(threads) <= 1
}

// readFields reads the first value of each line of a file in the form of /proc/meminfo.
func readFields(path string) map[string]string {
	content, _ := os.ReadFile(path)
	fields := map[string]string{}
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) > 1 {
			fields[strings.TrimSuffix(words[0], ":")] = words[1]
		}
	}
	return fields
}
