//go:build linux

package supervisor

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

const (
	judgeProgram = home + "/plimsoll-judge"
	judgeDir     = "/tmp/.plimsoll-judge"
)

// A judge is a running plimsoll-judge.
type judge struct {
	*process
	// sockets is the other end of the judge's [protocol.JudgeSockets].
	sockets *os.File
	// reports gives the judge's frames. When the process ends, a Refused is added as the last.
	reports chan *protocol.Message
}

func socketPair(kind int) (ours, theirs *os.File, _ error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), ""), os.NewFile(uintptr(fds[1]), ""), nil
}

// startJudge writes the files to the judge's private directory, and starts the judge there. It can be
// called only once in a box, because the directory must not exist yet.
func (b *box) startJudge(command string, files map[string][]byte) (*judge, error) {
	u, err := newUser(b.judge, judgeDir, 1)
	if err != nil {
		return nil, err
	}
	u.do(func() {
		err = os.Mkdir(judgeDir, 0o700)
		for name, content := range files {
			err = cmp.Or(err, os.WriteFile(judgeDir+"/"+name, content, 0o600))
		}
	})
	if err != nil {
		return nil, err
	}
	// Unlike a pipe, a socket cannot be opened through /proc, whatever the kernel checks there.
	reports, theirReports, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer theirReports.Close()
	sockets, theirSockets, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		_ = reports.Close()
		return nil, err
	}
	defer theirSockets.Close()
	j := &judge{sockets: sockets, reports: make(chan *protocol.Message, 1)}
	// Go's preemption signals are off, since they would only wake the judge from its wait for an answer.
	env := []string{"GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1"}
	j.process, err = u.start([]*os.File{nil, nil, theirReports, theirSockets}, env, judgeProgram, command)
	if err != nil {
		_ = reports.Close()
		_ = sockets.Close()
		return nil, err
	}
	in := protocol.NewReader(reports)
	in.Bound(b.settings.Limits)
	go func() {
		defer reports.Close()
		for m, err := in.Read(); err == nil; m, err = in.Read() {
			j.reports <- m
		}
		j.reports <- refusal(protocol.Failed, "the judge ended early")
	}()
	return j, nil
}

// startEpisode passes the judge the socket to its next controller, which is nil if that did not load.
func (j *judge) startEpisode(controller *interpreter) {
	var rights []byte
	if controller != nil {
		rights = unix.UnixRights(int(controller.judgeSocket.Fd()))
	}
	_ = unix.Sendmsg(int(j.sockets.Fd()), []byte{0}, rights, nil, unix.MSG_NOSIGNAL) // If the judge has ended, its reports say so.
}

func (j *judge) close() {
	j.signal(unix.SIGKILL)
	_ = j.sockets.Close()
}

// listSimulators answers a [protocol.Simulators]. An image without a judge has none.
func (b *box) listSimulators() *protocol.Message {
	if _, err := os.Stat(judgeProgram); errors.Is(err, fs.ErrNotExist) {
		return &protocol.Message{Kind: protocol.Done, Blobs: [][]byte{[]byte("[]")}}
	}
	j, err := b.startJudge("list", nil)
	if err != nil {
		return replyFor(err)
	}
	defer j.close()
	return <-j.reports
}

// judgeFiles returns, by name, the files from which the judge reads a trial.
func judgeFiles(trial *protocol.Trial, scenarios [][]byte) map[string][]byte {
	files := map[string][]byte{}
	files[protocol.TrialFile], _ = json.Marshal(trial)
	for i, scenario := range scenarios {
		files[protocol.ScenarioFile(i)] = scenario
	}
	return files
}
