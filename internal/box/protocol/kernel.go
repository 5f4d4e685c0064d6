package protocol

import "strings"

// gVisor gives the same made-up build date in every release, and starts its log with its name.
// A container can change neither of them on a Linux kernel.
const (
	gVisorBuildStamp = "#1 SMP Sun Jan 10 15:06:54 PST 2016"
	gVisorLogLine    = "Starting gVisor"
)

// IsGVisor reports whether a kernel's description of itself, as in [Probe.Kernel], is gVisor's.
// Either mark is enough, because a current gVisor applies the engine's seccomp profile, and
// neither ours nor Kubernetes' default lets a box read the log.
func IsGVisor(kernel string) bool {
	return strings.Contains(kernel, gVisorBuildStamp) || strings.Contains(kernel, gVisorLogLine)
}
