package docker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/system"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A runtime is what the engine's configuration says about one container runtime.
type runtime struct {
	name string
	// program is the name of the runtime's executable. It is empty for a containerd shim, whose program
	// the engine does not disclose.
	program            string
	configuredAsGVisor bool
}

// shimPrefix starts the name of every containerd shim. Docker 23 and later accept such a name as a
// runtime without its being registered.
const shimPrefix = "io.containerd."

// findRuntime looks a runtime up, and fails if the engine could not enforce a box's limits.
func findRuntime(info *system.Info, name string) (runtime, error) {
	name = cmp.Or(name, info.DefaultRuntime)
	entry, registered := info.Runtimes[name]
	switch {
	case !registered && !strings.HasPrefix(name, shimPrefix):
		return runtime{}, fmt.Errorf("%w as %q: the engine has %s", ErrNoRuntime, name, strings.Join(slices.Sorted(maps.Keys(info.Runtimes)), ", "))
	case info.OSType != "linux":
		return runtime{}, errors.New("the engine does not run Linux containers")
	case !info.MemoryLimit || !info.CPUCfsQuota || !info.PidsLimit:
		return runtime{}, errors.New("the engine's kernel cannot limit memory, CPU and processes: enable those cgroup controllers")
	}
	if entry.Path == "" {
		return runtime{name: name, configuredAsGVisor: box.NamedLikeGVisor(name)}, nil
	}
	program := path.Base(entry.Path)
	return runtime{name: name, program: program, configuredAsGVisor: box.NamedLikeGVisor(program)}, nil
}

// check fails unless the start-up run agrees with the runtime's configuration, and guest code saw the
// limits that were set. The engine's own record of the limits is checked for every box, by
// [boxProvider.readBack].
func (r runtime) check(proof *box.Proof, config *box.Config) error {
	switch {
	case r.configuredAsGVisor && proof.Kernel == "":
		return errors.New("the image is too old to tell which kernel it runs on: build it again with make docker-images")
	case (r.configuredAsGVisor || box.NamedLikeGVisor(r.name)) && !proof.GVisor():
		return fmt.Errorf("the runtime %q is named like gVisor, but code in it runs on another kernel", r.name)
	case proof.GVisor() && !r.configuredAsGVisor && r.program == "":
		return fmt.Errorf("the runtime %q runs gVisor, but the engine does not say which shim it uses: give it a name with runsc or gvisor in it", r.name)
	case proof.GVisor() && !r.configuredAsGVisor:
		return fmt.Errorf("the runtime %q runs gVisor, but its program is %q: register the path of runsc itself", r.name, r.program)
	case proof.GVisor():
		return proof.CheckRlimit(config) // gVisor's cgroup is on the host, where guest code cannot see it.
	case proof.Processes != int64(config.Processes):
		return fmt.Errorf("the box's cgroup allows %d processes, not the limit that was set", proof.Processes)
	}
	return proof.CheckCgroup(config)
}

// tier returns the isolation that a checked proof shows, and adds the runtime's facts to the proof.
func (r runtime) tier(proof *box.Proof, config *box.Config) sandbox.Isolation {
	configured := "the runtime's program is " + r.program
	if r.program == "" {
		configured = "the runtime is a containerd shim, under the name " + r.name
	}
	if r.configuredAsGVisor && proof.GVisor() {
		proof.Facts = append(proof.Facts, config.Summary()+", read back from the engine", configured+", and "+box.GVisorFact)
		return sandbox.IsolationKernel
	}
	proof.Facts = append(proof.Facts, config.Summary()+", read back from the cgroup", configured)
	return sandbox.IsolationContainer
}
