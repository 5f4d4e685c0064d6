package docker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/size"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engineapi"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// runtime is what the engine's configuration says of one.
type runtime struct {
	name, program      string
	configuredAsGVisor bool
}

func soundsLikeGVisor(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "runsc") || strings.Contains(name, "gvisor")
}

func findRuntime(info *engineapi.Info, name string) (runtime, error) {
	name = cmp.Or(name, info.DefaultRuntime)
	entry, ok := info.Runtimes[name]
	switch {
	case !ok:
		return runtime{}, fmt.Errorf("%w as %q: the engine has %s", ErrNoRuntime, name, strings.Join(slices.Sorted(maps.Keys(info.Runtimes)), ", "))
	case info.OSType != "linux":
		return runtime{}, errors.New("the engine does not run Linux containers")
	case !info.MemoryLimit || !info.CPUQuota || !info.PidsLimit:
		return runtime{}, errors.New("the engine's kernel cannot limit memory, CPU and processes: enable those cgroup controllers")
	}
	program := path.Base(cmp.Or(entry.RuntimeType, entry.Path))
	return runtime{name: name, program: program, configuredAsGVisor: soundsLikeGVisor(program)}, nil
}

// check holds the run against the configuration. The engine's record of the limits is
// read back for every box; this is what the guest saw of them.
func (r runtime) check(proof *box.Proof, config *Config) error {
	switch {
	case (r.configuredAsGVisor || soundsLikeGVisor(r.name)) && !proof.GVisor():
		return fmt.Errorf("the runtime %q is named like gVisor, but code in it runs on another kernel", r.name)
	case proof.GVisor() && !r.configuredAsGVisor:
		return fmt.Errorf("the runtime %q runs gVisor, but its program is %q: register the path of runsc itself", r.name, r.program)
	case proof.GVisor() && proof.ProcessRlimit != int64(config.Processes):
		return errors.New("this gVisor does not enforce a limit on processes: install a newer one")
	case proof.GVisor():
		return nil // Its cgroup is on the host, out of the guest's sight.
	case proof.MemoryBytes == 0 || proof.MemoryBytes > config.Limits.MemoryBytes,
		proof.Processes != int64(config.Processes), math.Abs(proof.CPUs-config.CPUs) > 0.01:
		return fmt.Errorf("the box's cgroup has %d bytes, %g CPUs and %d processes, not the limits that were set", proof.MemoryBytes, proof.CPUs, proof.Processes)
	}
	return nil
}

// judge takes a proof that has passed check.
func (r runtime) judge(proof *box.Proof, config *Config) (sandbox.Isolation, []string) {
	limits := fmt.Sprintf("limits of %s, %g CPUs and %d processes", size.Format(config.Limits.MemoryBytes), config.CPUs, config.Processes)
	if r.configuredAsGVisor && proof.GVisor() {
		return sandbox.IsolationKernel, append(proof.Facts, limits+", read back from the engine",
			fmt.Sprintf("the runtime's program is %s, and the box's kernel log is gVisor's", r.program))
	}
	return sandbox.IsolationContainer, append(proof.Facts, limits+", read back from the cgroup", "the runtime's program is "+r.program)
}
