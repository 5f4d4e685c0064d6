package e2b

import (
	"cmp"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// firstNamespace is how Linux names the PID namespace that it boots with.
const firstNamespace = "pid:[4026531836]"

// findTier returns the isolation that the start-up runs show, and adds its facts to the proof.
//
// Two containers on different hosts would not see each other's forks either, so for the vm tier the
// sandbox must also be a whole machine.
func findTier(proof *box.Proof, config *box.Config, wholeMachine bool, sharedKernel func() (string, error)) (sandbox.Isolation, error) {
	if err := cmp.Or(checkSize(proof, config), proof.CheckRlimit(config)); err != nil {
		return 0, err
	}
	proof.Facts = append(proof.Facts, config.Summary(), "made with outbound and public traffic off, and E2B's record of it has no internet access")
	why := "it is not in its kernel's first PID namespace"
	var err error
	if wholeMachine {
		why, err = sharedKernel()
	}
	if why != "" {
		proof.Facts = append(proof.Facts, "a sandbox is not shown to have a kernel of its own: "+why)
		return sandbox.IsolationContainer, nil
	}
	proof.Facts = append(proof.Facts, box.OwnKernelFact, "the sandbox is in its kernel's first PID namespace")
	return sandbox.IsolationVM, err
}

// checkSize checks the cgroup's limits if the box sees a cgroup, and otherwise the machine's size. On a
// whole machine the supervisor enforces the memory limit, which works only if the machine has more
// memory than that.
func checkSize(proof *box.Proof, config *box.Config) error {
	// envd keeps back an eighth of the memory, up to 128 MiB, through a cgroup that the box cannot see.
	usable := proof.KernelBytes - min(proof.KernelBytes/8, 128<<20)
	switch {
	case proof.MemoryBytes > 0:
		return proof.CheckCgroup(config)
	case usable <= config.Limits.MemoryBytes:
		return fmt.Errorf("the template has %d MiB of memory, of which code may use %d MiB, and that must be more than the limit of %s",
			proof.KernelBytes>>20, usable>>20, size.Format(config.Limits.MemoryBytes))
	case float64(proof.Cores) > config.CPUs:
		return fmt.Errorf("the template has %d CPUs, and the limit is %g", proof.Cores, config.CPUs)
	}
	return nil
}
