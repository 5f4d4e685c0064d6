package protocol

import (
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Probe is what `plimsoll-guest probe` sees, as guest code, and prints as JSON.
type Probe struct {
	UID int
	// Capabilities is the effective set, in hex.
	Capabilities string
	// Interfaces are the network devices that are Ethernet, or have carried traffic.
	Interfaces []string
	// Sockets are the address families, other than Unix, in which a socket could be opened.
	Sockets      []string
	ReadOnlyRoot bool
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
