package docker

import (
	_ "embed" // For the profile.
	"errors"
	"fmt"

	"github.com/docker/docker/api/types/container"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// seccompProfile is the allow-list of system calls. Linux applies it under runc. A current
// gVisor applies it to the calls that it answers itself, and an old one ignores it.
//
//go:embed seccomp.json
var seccompProfile string

// A spec is what the engine is asked to make for each box.
type spec struct {
	Config container.Config
	Host   container.HostConfig
}

// newSpec takes the image's ID, since its tag could be moved after it was inspected.
func newSpec(imageID string, rt runtime, config *box.Config) spec {
	memory := config.Limits.MemoryBytes
	tasks := int64(config.Processes)
	if rt.configuredAsGVisor {
		memory += box.GVisorMemory
		tasks = box.GVisorTasks(config.Processes)
	}
	// gVisor's shim connects a container's standard streams only if it is marked as the first of a pod.
	var annotations map[string]string
	if rt.configuredAsGVisor && rt.program == "" {
		annotations = map[string]string{"io.kubernetes.cri.container-type": "sandbox"}
	}
	return spec{
		Config: container.Config{
			Image:       imageID,
			Entrypoint:  []string{box.Supervisor},
			User:        "0:0",
			WorkingDir:  "/",
			Hostname:    "sandbox",
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
			// The supervisor's input closes when this process dies, and that ends a box that is not kept.
			OpenStdin:    true,
			StdinOnce:    true,
			AttachStdin:  true,
			AttachStdout: true,
			AttachStderr: true,
		},
		Host: container.HostConfig{
			Runtime:        rt.name,
			Annotations:    annotations,
			NetworkMode:    "none",
			IpcMode:        "none",
			CgroupnsMode:   container.CgroupnsModePrivate,
			ReadonlyRootfs: true,
			CapDrop:        []string{"ALL"},
			CapAdd:         []string{"SETUID", "SETGID", "KILL"},
			SecurityOpt:    []string{"no-new-privileges", "seccomp=" + seccompProfile},
			Tmpfs:          tmpfsOptions(config.Limits.DiskBytes),
			LogConfig:      container.LogConfig{Type: "none"},
			// The supervisor must be the first process, whatever the engine's default.
			Init: new(false),
			// Without these, the box would get a copy of the host's resolv.conf.
			DNS:       []string{"127.0.0.1"},
			DNSSearch: []string{"."},
			Resources: container.Resources{
				Memory:     memory,
				MemorySwap: memory, // This limit is on memory and swap together, so there is no swap.
				NanoCPUs:   int64(config.CPUs * 1e9),
				PidsLimit:  &tasks,
			},
		},
	}
}

func tmpfsOptions(diskBytes int64) map[string]string {
	options := map[string]string{}
	for _, mount := range protocol.Mounts(diskBytes) {
		access := "mode=1777"
		if mount.Dir == "/work" {
			access = "uid=1000,gid=1000,mode=0755"
		}
		options[mount.Dir] = fmt.Sprintf("rw,exec,nosuid,nodev,size=%d,%s", mount.Bytes, access)
	}
	return options
}

var errLimitsDropped = errors.New("the engine did not keep the container's limits")

// keptBy reports whether a container has the spec's image, isolation and limits. An engine drops a
// limit that it cannot enforce with only a warning.
func (s *spec) keptBy(made *container.InspectResponse) bool {
	if made.ContainerJSONBase == nil || made.HostConfig == nil || made.HostConfig.PidsLimit == nil {
		return false
	}
	got := made.HostConfig
	want := &s.Host
	return made.Image == s.Config.Image &&
		got.Runtime == want.Runtime &&
		got.NetworkMode == want.NetworkMode &&
		got.ReadonlyRootfs &&
		got.Memory == want.Memory &&
		got.NanoCPUs == want.NanoCPUs &&
		*got.PidsLimit == *want.PidsLimit
}
