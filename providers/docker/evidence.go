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

// runtime is what the engine's configuration says of one.
type runtime struct {
	name string
	// program is the name of its file. It is empty for a containerd shim, which the engine does not disclose.
	program            string
	configuredAsGVisor bool
}

// shimPrefix starts the name of every containerd shim. Docker 23 and later take one as a runtime, unregistered.
const shimPrefix = "io.containerd."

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
		return runtime{name: name, configuredAsGVisor: box.SoundsLikeGVisor(name)}, nil
	}
	program := path.Base(entry.Path)
	return runtime{name: name, program: program, configuredAsGVisor: box.SoundsLikeGVisor(program)}, nil
}

// check holds the run against the configuration. The engine's record of the limits is
// read back for every box; this is what the guest saw of them.
func (r runtime) check(proof *box.Proof, config *box.Config) error {
	switch {
	case r.configuredAsGVisor && proof.Kernel == "":
		return errors.New("the image is too old to tell which kernel it runs on: build it again with make docker-images")
	case (r.configuredAsGVisor || box.SoundsLikeGVisor(r.name)) && !proof.GVisor():
		return fmt.Errorf("the runtime %q is named like gVisor, but code in it runs on another kernel", r.name)
	case proof.GVisor() && !r.configuredAsGVisor && r.program == "":
		return fmt.Errorf("the runtime %q runs gVisor, but the engine does not say which shim it uses: give it a name with runsc or gvisor in it", r.name)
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
