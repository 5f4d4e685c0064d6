package docker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engineapi"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// runtime is what the engine's configuration says of one.
type runtime struct {
	name, program      string
	configuredAsGVisor bool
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
	return runtime{name: name, program: program, configuredAsGVisor: box.SoundsLikeGVisor(program)}, nil
}

// check holds the run against the configuration. The engine's record of the limits is
// read back for every box; this is what the guest saw of them.
func (r runtime) check(proof *box.Proof, config *box.Config) error {
	switch {
	case (r.configuredAsGVisor || box.SoundsLikeGVisor(r.name)) && !proof.GVisor():
		return fmt.Errorf("the runtime %q is named like gVisor, but code in it runs on another kernel", r.name)
	case proof.GVisor() && !r.configuredAsGVisor:
		return fmt.Errorf("the runtime %q runs gVisor, but its program is %q: register the path of runsc itself", r.name, r.program)
	case proof.GVisor():
		return proof.CheckRlimit(config) // Its cgroup is on the host, out of the guest's sight.
	case proof.Processes != int64(config.Processes):
		return fmt.Errorf("the box's cgroup allows %d processes, not the limit that was set", proof.Processes)
	}
	return proof.CheckCgroup(config)
}

// judge adds its facts to a proof that has passed check.
func (r runtime) judge(proof *box.Proof, config *box.Config) sandbox.Isolation {
	if r.configuredAsGVisor && proof.GVisor() {
		proof.Facts = append(proof.Facts, config.Summary()+", read back from the engine",
			fmt.Sprintf("the runtime's program is %s, and the box's kernel log is gVisor's", r.program))
		return sandbox.IsolationKernel
	}
	proof.Facts = append(proof.Facts, config.Summary()+", read back from the cgroup", "the runtime's program is "+r.program)
	return sandbox.IsolationContainer
}
