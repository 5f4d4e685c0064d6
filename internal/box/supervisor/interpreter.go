//go:build linux

package supervisor

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const startTime = time.Minute

// A job and a report are the lines of JSON on a driver's descriptor 3. Guest code can
// write there too, so a report decides only what the code could have chosen anyway:
// its value, its error and its displays.
type job struct {
	ID              uint64 `json:"id"`
	Filename        string `json:"filename"`
	Source          string `json:"source"`
	MaxDisplays     int    `json:"maxDisplays"`
	MaxDisplayBytes int64  `json:"maxDisplayBytes"`
	// Observation, if set, has the driver answer a trial's judge in place of running a source.
	Observation []string `json:"observation,omitempty"`
}

func (j job) within(limits *sandbox.Limits) job {
	j.MaxDisplays, j.MaxDisplayBytes = limits.Files, limits.FileBytes
	return j
}

type report struct {
	Type     string
	ID       uint64
	MIMEType string
	Data     []byte
	Value    string
	ExitCode int
	Exited   bool
	Error    *sandbox.GuestError
}

// An interpreter is Node or Python, with our driver.
type interpreter struct {
	*process
	control *os.File
	// interrupts is Node's. Python takes a signal.
	interrupts *os.File
	// line is a judge's end of the driver's last descriptor.
	line *os.File
	// reports is closed when the driver hangs up or writes nonsense.
	reports chan report
	cells   int
	stopped bool
}

func (b *box) startInterpreter(python bool) (_ *interpreter, err error) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	in := &interpreter{control: pollable(sockets[0]), reports: make(chan report)}
	files := []*os.File{b.stdout.write, b.stderr.write, os.NewFile(uintptr(sockets[1]), "")}
	defer func() {
		for _, file := range files[2:] {
			_ = file.Close()
		}
		if err != nil {
			in.close()
		}
	}()
	args := []string{home + "/env/bin/python3", home + "/guest/python/main.py"}
	if !python {
		var theirs *os.File
		if theirs, in.interrupts, err = os.Pipe(); err != nil {
			return nil, err
		}
		files = append(files, theirs)
		args = []string{
			home + "/env/bin/node", "--no-force-async-hooks-checks", "--disable-warning=ExperimentalWarning",
			// The box's limit comes first, so that running out of memory is seen from outside.
			fmt.Sprint("--max-old-space-size=", 2*b.settings.Limits.MemoryBytes>>20), home + "/guest/node/main.js",
		}
	}
	var theirs *os.File
	if in.line, theirs, err = socketPair(unix.SOCK_SEQPACKET); err != nil {
		return nil, err
	}
	files = append(files, theirs)
	if in.process, err = b.guest.start(files, nil, args...); err != nil {
		return nil, err
	}
	go in.listen(int(b.settings.Limits.FileBytes*4/3) + 16<<20)
	return in, nil
}

func (in *interpreter) listen(maxLine int) {
	defer close(in.reports)
	lines := bufio.NewScanner(in.control)
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		var r report
		if json.Unmarshal(lines.Bytes(), &r) != nil {
			return
		}
		select {
		case in.reports <- r:
		case <-in.exited:
			return
		}
	}
}

func (in *interpreter) awaitReady() error {
	select {
	case r := <-in.reports:
		if r.Type == "ready" {
			return nil
		}
	case <-time.After(startTime):
	}
	in.close()
	return errors.New("an interpreter did not start")
}

// send does not wait, since a driver that guest code has subverted may never read.
func (in *interpreter) send(j job) {
	line, _ := json.Marshal(j)
	go func() { _, _ = in.control.Write(append(line, '\n')) }()
}

func (in *interpreter) interrupt(job uint64) {
	if in.interrupts == nil {
		in.signal(unix.SIGINT)
	} else if in.interrupts.SetWriteDeadline(time.Now().Add(interruptGrace)) == nil {
		_, _ = in.interrupts.Write([]byte{byte(job)})
	}
}

func (in *interpreter) freeze() {
	if !in.stopped {
		in.signal(unix.SIGSTOP)
		in.stopped = true
	}
}

func (in *interpreter) thaw() {
	if in.stopped {
		in.signal(unix.SIGCONT)
		in.stopped = false
	}
}

// awaitKill waits until a kill that is on its way has landed. Only a process that is not
// dying can stop anew.
func (in *interpreter) awaitKill() {
	stoppedAnew := func() bool {
		var info unix.Siginfo
		return unix.Waitid(unix.P_PID, in.pid, &info, unix.WSTOPPED|unix.WNOHANG, nil) == nil && info.Signo != 0
	}
	in.signal(unix.SIGCONT)
	stoppedAnew()
	in.signal(unix.SIGSTOP)
	in.stopped = true
	for start := time.Now(); in.alive() && !stoppedAnew() && time.Since(start) < interruptGrace; {
		time.Sleep(200 * time.Microsecond)
	}
}

func (in *interpreter) close() {
	if in.process != nil {
		in.signal(unix.SIGKILL)
		<-in.exited
	}
	_, _, _ = in.control.Close(), in.interrupts.Close(), in.line.Close()
}
