//go:build linux

package gvisor

import (
	"fmt"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// runsc restores a checkpoint only under the spec that it was taken with, apart from the cgroup. So a change to
// this file must keep the old spec for the templates that sleeping sessions have.

const (
	// inBoxFolder names a box's folder for runsc, which runs there. It is the same on every machine, as a spec's paths
	// must be, and is short enough for the name of a socket.
	inBoxFolder = "/proc/self/cwd/"
	rootFSLink  = "rootfs.erofs"
	// cpuPeriod is the kernel's usual one, in microseconds.
	cpuPeriod = 100_000
)

// newSpec returns the OCI configuration of a box. It has no cgroup if limits is nil.
func newSpec(id string, diskBytes int64, limits *cgroupLimits) *specs.Spec {
	capabilities := []string{"CAP_SETUID", "CAP_SETGID", "CAP_KILL"}
	spec := &specs.Spec{
		Version:  "1.0.2",
		Hostname: "sandbox",
		Root:     &specs.Root{Path: inBoxFolder, Readonly: true},
		Annotations: map[string]string{
			// gVisor reads an EROFS image itself, so no process of the box has any folder of the host's.
			"dev.gvisor.spec.rootfs.type":   "erofs",
			"dev.gvisor.spec.rootfs.source": inBoxFolder + rootFSLink,
		},
		Process: &specs.Process{
			Args:            []string{box.Supervisor},
			Cwd:             "/",
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
		},
		Linux: &specs.Linux{},
	}
	for _, mount := range protocol.Mounts(diskBytes) {
		options := []string{"rw", "exec", "nosuid", "nodev", fmt.Sprint("size=", mount.Bytes)}
		if mount.Dir == "/work" {
			options = append(options, "uid=1000", "gid=1000", "mode=0755")
		} else {
			options = append(options, "mode=1777")
		}
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: mount.Dir, Type: "tmpfs", Source: "tmpfs", Options: options})
	}
	if limits != nil {
		spec.Linux.CgroupsPath = "/" + id
		spec.Linux.Resources = &specs.LinuxResources{
			Memory: &specs.LinuxMemory{Limit: &limits.memoryBytes},
			CPU:    &specs.LinuxCPU{Quota: &limits.cpuQuota, Period: new(uint64(cpuPeriod))},
			Pids:   &specs.LinuxPids{Limit: &limits.tasks},
		}
	}
	return spec
}
