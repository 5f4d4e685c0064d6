package protocol

import (
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Version changes when a host and a supervisor can no longer work together.
//
// A stored checkpoint holds the supervisor that made it, and no version is checked when it is restored. So
// from version 8 on, a message can gain a field, but must keep the meaning that it has.
const Version = 8

// Kind says what a message is, and so what its Blobs are.
type Kind string

// From the host.
const (
	// Hello comes first, and is answered by Done once the interpreters are ready. Its Detail
	// describes the kernel, as [Probe.Kernel] does.
	Hello Kind = "hello"
	// Exec has, as blobs: the source, each step, each artifact's path, each path to remove, and then
	// each file's path and content. With a Trial, it has the source and then each scenario, as JSON. One that
	// Resumes has only the answers that are ready, from [EncodeReplies].
	Exec Kind = "exec"
	// Interrupt stops the running Exec that has the same ID. It has no answer of its own.
	Interrupt Kind = "interrupt"
	// List is answered by Done with, for each file, its size in decimal, a space, its
	// path and a zero byte, all in one blob.
	List Kind = "list"
	// Simulators is answered by Done with the descriptions of the image's simulators, as JSON.
	Simulators Kind = "simulators"
	// Read has a file's path, and is answered by Done with its content.
	Read Kind = "read"
	// Answer has the broker's message for the Request with the same Ticket.
	Answer Kind = "answer"
	// Deferred says that the Request with the same Ticket has no answer until the cell has paused.
	Deferred Kind = "deferred"
	// Restore has a [Batch] of entries for a new box's work directory, each folder before what it holds.
	Restore Kind = "restore"
	// Upload has a [Batch] with more of one file, which the next Exec puts in its place. With Replace, the file
	// that is there now is removed first, to make room, and any failure from then on ends the box.
	Upload Kind = "upload"
	// Keep makes the box a session's, with a Token and a Linger. Each Exec then reports its Changes.
	Keep Kind = "keep"
	// Attach comes first on every later stream, and sets a new Linger. The box ends unless the Token,
	// Calls and Settings match its own. Done has, as its Ticket, the highest ID used so far.
	Attach Kind = "attach"
	// Preload makes a new box fit to be a template: Python imports the common libraries, and Node ends.
	Preload Kind = "preload"
	// Quiesce comes before a checkpoint. Done has the memory in use as its Size, and says whether the box is
	// Copyable.
	Quiesce Kind = "quiesce"
	// Restored takes the place of Hello in a box that was restored from a checkpoint, and is answered in the
	// same way. It gives the box a new Token and Linger. Done has Kept unless Python had to be replaced.
	Restored Kind = "restored"
)

// From the supervisor. Each answer ends with Done or Refused.
const (
	// Stdout and Stderr each have a piece of the call's output.
	Stdout Kind = "stdout"
	Stderr Kind = "stderr"
	// Display has the MIME type and the data.
	Display Kind = "display"
	// Request has a message from guest code for the broker.
	Request Kind = "request"
	// Resumed says that the box has the paused cell that an Exec names, so approved calls can be sent.
	Resumed Kind = "resumed"
	// Cancel says that the code has ended or is being stopped, and wants no more answers.
	Cancel Kind = "cancel"
	// Waiting says that the code has stopped computing, as when it sleeps or waits for an API, and
	// Computing that it has begun again. They are sent only if the Exec has ReportWaiting.
	Waiting   Kind = "waiting"
	Computing Kind = "computing"
	// Step reports the exit code of a project's next step.
	Step Kind = "step"
	// Artifact has the content of a project's next artifact, or else a Problem.
	Artifact Kind = "artifact"
	// Episode has a trial's next Episode, and its trajectory.
	Episode Kind = "episode"
	// Chunk has the content of a chunk that the host lacks. It comes before the Changes that name it.
	Chunk Kind = "chunk"
	// Changes has a [Batch] of what a call did to the work directory.
	Changes Kind = "changes"
	// Evicted tells a host that another host has attached. It answers no request.
	Evicted Kind = "evicted"
	// Done ends an answer. For an Exec, it has the value and the error's name, message and stack, and it
	// has a Problem if the Changes are incomplete, or if the work directory was Mended.
	Done Kind = "done"
	// Refused ends an answer, and means that no code ran and nothing changed.
	Refused Kind = "refused"
)

// A Message is one frame.
type Message struct {
	Kind Kind
	// ID numbers the host's requests. An answer or an interrupt has its request's.
	ID uint64 `json:",omitempty"`

	// Ticket numbers a call's API requests.
	Ticket uint64 `json:",omitempty"`

	Settings *Settings `json:",omitempty"`
	// Token tells one supervisor from every other, and Calls counts the Execs that it has not refused.
	Token string `json:",omitempty"`
	Calls uint64 `json:",omitempty"`
	// Linger is how long an idle box outlives its stream.
	Linger time.Duration `json:",omitempty"`

	// Language is zero for a project, and for a call that only writes files.
	Language sandbox.Language `json:",omitempty"`
	Timeout  time.Duration    `json:",omitempty"`
	// Sequence is the call's number in its session, which names its cell.
	Sequence uint64 `json:",omitempty"`
	// Resumes is the Sequence of the Exec that paused, for one that goes on with that cell or Cancels it.
	Resumes uint64 `json:",omitempty"`
	Cancels bool   `json:",omitempty"`
	// Restart asks for a new interpreter for the cell.
	Restart bool `json:",omitempty"`
	// Steps, Artifacts and Removals say how many of an Exec's blobs are of each kind.
	Steps     int `json:",omitempty"`
	Artifacts int `json:",omitempty"`
	Removals  int `json:",omitempty"`
	// Uploading means that an [Upload] or an Exec goes on with the file of the request before it. Any other
	// request drops that file.
	Uploading bool `json:",omitempty"`
	Replace   bool `json:",omitempty"`
	// Chunked, in a Keep, asks for large files to be reported as lists of chunks.
	Chunked bool `json:",omitempty"`
	// Granted means that a project's interpreters should load the API client.
	Granted bool `json:",omitempty"`
	// Copy, in a Restored, means that another box has gone on from the same checkpoint, or may. Python's random
	// generators are then seeded anew, and Node, whose generators cannot be, is replaced.
	Copy bool `json:",omitempty"`
	// Copyable means that the box has variables, and that a Copy would lose none.
	Copyable bool `json:",omitempty"`
	// StartNode, in a Restored, starts Node now and not at its first cell.
	StartNode bool `json:",omitempty"`
	// ReportWaiting asks for [Waiting] and [Computing].
	ReportWaiting bool `json:",omitempty"`

	Trial   *Trial           `json:",omitempty"`
	Episode *sandbox.Episode `json:",omitempty"`

	Outcome  sandbox.Outcome `json:",omitempty"`
	ExitCode int             `json:",omitempty"`
	// Fresh means that the interpreter had run no cell before this call. Kept means that no interpreter
	// lost its variables during it.
	Fresh bool `json:",omitempty"`
	Kept  bool `json:",omitempty"`

	// NotPaused means that the box lacks the cell that was to be resumed.
	NotPaused bool `json:",omitempty"`

	Problem Problem `json:",omitempty"`
	// Detail is the path that Problem is about, or the text of a failure.
	Detail string `json:",omitempty"`
	// Mended counts the entries that were removed, cut back or unlocked because of the Problem. The Changes
	// are then complete.
	Mended int `json:",omitempty"`
	// Size is that of a file which was too large to read.
	Size int64 `json:",omitempty"`

	Blobs [][]byte `json:"-"`
}

// Blob returns blob i, or nil if there is none.
func (m *Message) Blob(i int) []byte {
	if i >= len(m.Blobs) {
		return nil
	}
	return m.Blobs[i]
}

// A Problem is why a request was refused or an artifact was not read.
type Problem string

// The problems.
const (
	NotFound Problem = "not_found"
	TooLarge Problem = "too_large"
	DiskFull Problem = "disk_full"
	InTheWay Problem = "in_the_way"
	TooMany  Problem = "too_many"
	TooLong  Problem = "too_long"
	Locked   Problem = "locked"
	Failed   Problem = "failed"
	// BadScenario has the refusal's text as its Detail.
	BadScenario Problem = "bad_scenario"
)

// Settings are sent with Hello, and hold for the life of the box.
type Settings struct {
	Version int
	Limits  sandbox.Limits
	// Threads is how many a numerical library should start.
	Threads int
	// OwnKernel means that the box has a kernel of its own, inside the one that enforces its limits.
	// Reaching such a limit would end the whole box, so the supervisor enforces Limits.MemoryBytes and
	// Processes itself.
	OwnKernel bool
	// OwnUsers is for a provider that can neither limit a box's processes nor set the owner
	// of its mounts. The supervisor then does both, with uids that it draws at random.
	OwnUsers bool
	// NamedPipes means that the supervisor's own stream is a pair of named pipes, which a later host opens
	// again. Such a host sends its Attach on that same stream.
	NamedPipes bool `json:",omitempty"`
	Processes  int
}

// Bound sets the reader's limits to the largest frame that an honest peer can send, other than an
// Answer.
func (r *Reader) Bound(limits sandbox.Limits) {
	const (
		perFile = 4 << 10
		slack   = 8<<20 + hostcall.MaxRequest
	)
	r.MaxBlobs = max(4*limits.Files+8, batchBlobs)
	r.MaxBytes = limits.SourceBytes + limits.FileBytes + 2*limits.OutputBytes + int64(limits.Files)*perFile + slack
}
