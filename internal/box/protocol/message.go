package protocol

import (
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/hostcall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Version changes when a host and a supervisor can no longer work together.
const Version = 4

// Kind says what a message is, and so what its Blobs are.
type Kind string

// From the host.
const (
	// Hello comes first, and is answered by Done once the interpreters are ready. Its Detail
	// describes the kernel, as [Probe.Kernel] does.
	Hello Kind = "hello"
	// Exec has, as blobs: the source, each step, each artifact's path, and then each
	// file's path and content. With a Trial, it has the source and then each scenario, as JSON.
	Exec      Kind = "exec"
	Interrupt Kind = "interrupt"
	// List is answered by Done with, for each file, its size in decimal, a space, its
	// path and a zero byte, all in one blob.
	List Kind = "list"
	// Simulators is answered by Done with the image's, as JSON.
	Simulators Kind = "simulators"
	// Read has the path. Done has the content.
	Read Kind = "read"
	// Answer has the broker's message for the Request with the same Ticket.
	Answer Kind = "answer"
	// Restore has a [Batch] of entries for a new box's work directory, each folder before what it holds.
	Restore Kind = "restore"
	// Keep makes the box a session's, with a Token and a Linger. Each Exec then reports its Changes.
	Keep Kind = "keep"
	// Attach comes first on every later stream, and sets Linger anew. The box ends unless its
	// Token, Calls and Settings are those. Done has, as its Ticket, the highest ID used so far.
	Attach Kind = "attach"
)

// From the supervisor. Each answer ends with Done or Refused.
const (
	Stdout Kind = "stdout"
	Stderr Kind = "stderr"
	// Display has the MIME type and the data.
	Display Kind = "display"
	// Request has a message from guest code for the broker.
	Request Kind = "request"
	// Cancel says that the code has ended or is being stopped, and wants no more answers.
	Cancel Kind = "cancel"
	// Step reports the exit code of a project's next step.
	Step Kind = "step"
	// Artifact has the content of a project's next artifact, or else a Problem.
	Artifact Kind = "artifact"
	// Episode has a trial's next Episode, and its trajectory.
	Episode Kind = "episode"
	// Changes has a [Batch] of what a call did to the work directory.
	Changes Kind = "changes"
	// Evicted tells a host, unasked, that another has attached.
	Evicted Kind = "evicted"
	// Done, for an Exec, has the value and the error's name, message and stack. It has a
	// Problem if the Changes are not whole.
	Done Kind = "done"
	// Refused means that nothing changed.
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
	Language  sandbox.Language `json:",omitempty"`
	Timeout   time.Duration    `json:",omitempty"`
	Steps     int              `json:",omitempty"`
	Artifacts int              `json:",omitempty"`
	// Granted means that a project's interpreters should load the API client.
	Granted bool `json:",omitempty"`

	Trial   *Trial           `json:",omitempty"`
	Episode *sandbox.Episode `json:",omitempty"`

	Outcome  sandbox.Outcome `json:",omitempty"`
	ExitCode int             `json:",omitempty"`
	// Fresh and Kept are the interpreters' state flags.
	Fresh bool `json:",omitempty"`
	Kept  bool `json:",omitempty"`

	Problem Problem `json:",omitempty"`
	// Detail is the path that Problem is about, or the words of a failure.
	Detail string `json:",omitempty"`
	Size   int64  `json:",omitempty"`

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
	Failed   Problem = "failed"
	// BadScenario has the words of the refusal as its Detail.
	BadScenario Problem = "bad_scenario"
)

// Settings are what a supervisor is told once.
type Settings struct {
	Version int
	Limits  sandbox.Limits
	// Threads is how many a numerical library should start.
	Threads int
	// OwnKernel means that the box's kernel is not the one that enforces its limits, which
	// would end the whole box. The supervisor then enforces Limits.MemoryBytes and
	// Processes itself, a little below those.
	OwnKernel bool
	// OwnUsers is for a provider that can neither limit a box's processes nor set the owner
	// of its mounts. The supervisor then does both, with uids that it draws at random.
	OwnUsers  bool
	Processes int
}

// Bound sets the limits that any honest frame but an Answer stays within.
func (r *Reader) Bound(limits sandbox.Limits) {
	const perFile, slack = 4 << 10, 8<<20 + hostcall.MaxRequest
	r.MaxBlobs = max(4*limits.Files+8, batchBlobs)
	r.MaxBytes = limits.SourceBytes + limits.FileBytes + 2*limits.OutputBytes + int64(limits.Files)*perFile + slack
}

// A Probe is what `plimsoll-guest probe` sees, as guest code, and prints as JSON.
type Probe struct {
	UID int
	// Capabilities is the effective set, in hex.
	Capabilities string
	// Interfaces are the network's, and Sockets the families beyond Unix that could be opened.
	Interfaces, Sockets []string
	ReadOnlyRoot        bool
	// Reached lists what guest code could do to the supervisor.
	Reached []string
	// DiskBytes is the size of each writable mount.
	DiskBytes map[string]int64
	// Metered lists the mounts that were seen to count what is written to them.
	Metered []string
	// FileRlimit is the most that the kernel lets one file hold, or zero. The supervisor sets it
	// only when it enforces the limit of some mount itself.
	FileRlimit int64
	// MemoryBytes, CPUs and Processes are the cgroup's limits. Zero means that none was seen.
	MemoryBytes int64
	CPUs        float64
	Processes   int64
	// ProcessRlimit is zero unless the kernel was seen to enforce it.
	ProcessRlimit int64
	// Kernel has the kernel's release and build stamp, and the first line of its log if that can be read.
	Kernel string `json:"KernelLog"`
	// TrueProc means that nothing is mounted over /proc/stat.
	TrueProc bool
	// Cores and KernelBytes are the processors and the memory that the kernel shows.
	Cores       int
	KernelBytes int64
	Packages    []sandbox.Package
}
