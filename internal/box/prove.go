package box

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file is the start-up proof: before a provider offers a tier, it runs code in a real box and
// checks what that code can do.

// languages are those that every box runs.
var languages = []sandbox.Language{sandbox.LanguageJavaScript, sandbox.LanguageTypeScript, sandbox.LanguagePython}

// A Proof is what the start-up run showed.
type Proof struct {
	protocol.Probe
	Simulators []sandbox.Simulator
	// Facts describes the findings in words. They become the provider's evidence.
	Facts []string
}

// GVisorFact is the evidence's line for a provider whose proof shows gVisor. The pool checks it for every box.
const GVisorFact = "each box's kernel identifies itself as gVisor"

// GVisor reports whether the box's kernel introduced itself as gVisor.
func (p *Proof) GVisor() bool { return protocol.IsGVisor(p.Kernel) }

// NamedLikeGVisor reports whether the name of a runtime, or of its program, suggests gVisor. A name
// proves nothing.
func NamedLikeGVisor(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "runsc") || strings.Contains(name, "gvisor")
}

// CheckCgroup fails unless guest code saw a cgroup with the configured limits on memory and CPUs.
func (p *Proof) CheckCgroup(config *Config) error {
	if p.MemoryBytes == 0 || p.MemoryBytes > config.Limits.MemoryBytes || math.Abs(p.CPUs-config.CPUs) > 0.01 {
		return fmt.Errorf("the box's cgroup has %d bytes and %g CPUs, not the limits that were set", p.MemoryBytes, p.CPUs)
	}
	return nil
}

// CheckRlimit fails unless the box's kernel was seen to limit the guest's processes.
func (p *Proof) CheckRlimit(config *Config) error {
	if p.ProcessRlimit != int64(config.Processes) {
		return errors.New("the box's kernel does not enforce a limit on processes: if it is gVisor, install a newer one")
	}
	return nil
}

// Prove makes one box and checks, as guest code, all that every box must have. What depends on the
// provider, such as the cgroup's limits, is left to the caller. If the box ran but a check failed,
// Prove returns the proof as well as the error.
func (p *Pool) Prove(ctx context.Context) (*Proof, error) {
	in, err := p.Start(ctx, sandbox.StartOptions{})
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer in.Close()
	run := func(req sandbox.Request) (string, error) { return output(ctx, in, req) }
	var proof Proof
	text, err := run(shell("exec " + Supervisor + " probe"))
	if err == nil {
		err = json.Unmarshal([]byte(text), &proof.Probe)
	}
	if err != nil {
		return nil, fmt.Errorf("probing the box: %w", err)
	}
	var versions []string
	versionCells := []string{ // In the order of languages.
		"console.log('Node', process.versions.node)",
		"const name: string = 'TypeScript'; console.log(name)",
		"import sys; print('Python', sys.version.split()[0])",
	}
	for i, code := range versionCells {
		version, err := run(sandbox.Request{Language: languages[i], Code: code})
		if err == nil && version == "" {
			err = errors.New("it printed nothing")
		}
		if err != nil {
			return nil, fmt.Errorf("the box does not run %s: %w", languages[i], err)
		}
		versions = append(versions, fmt.Sprintf("%.40s", version))
	}
	proof.Simulators, err = in.(*instance).simulators(ctx)
	if err != nil {
		return nil, fmt.Errorf("loading the image's simulators: %w", err)
	}
	disk := p.config.Limits.DiskBytes
	proof.Facts = []string{
		fmt.Sprintf("guest code runs as uid %d with no capabilities, and cannot reach the supervisor", proof.UID),
		"no network: only Unix sockets open",
		"read-only root, and writable mounts of at most " + size.Format(disk) + proof.unsizedNote(disk),
		"ran " + strings.Join(versions, ", "),
	}
	return &proof, proof.check(disk, p.config.HasDevice)
}

func shell(step string) sandbox.Request {
	return sandbox.Request{Project: &sandbox.Project{Steps: []string{step}}}
}

// output runs a request that must succeed, and returns its standard output.
func output(ctx context.Context, in sandbox.Instance, req sandbox.Request) (string, error) {
	stdout := &probeOutput{}
	stderr := &probeOutput{}
	done, err := in.Exec(ctx, sandbox.Call{Request: &req, Timeout: time.Minute, Stdout: stdout, Stderr: stderr})
	if err == nil && done.Outcome != sandbox.OutcomeOK {
		err = fmt.Errorf("%s: %+.300v: %.300q", done.Outcome, done.Error, stderr.text)
	}
	return strings.TrimSpace(string(stdout.text)), err
}

// check returns every way in which the probe found the box less isolated than it must be.
func (p *Proof) check(diskBytes int64, hasDevice bool) error {
	var faults []error
	need := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	need(p.UID != 0, "guest code runs as root")
	need(p.Capabilities != "" && strings.Trim(p.Capabilities, "0") == "", "guest code has the capabilities %q", p.Capabilities)
	need(len(p.Reached) == 0, "guest code can reach the supervisor: %q", p.Reached)
	need(len(p.Sockets) == 0, "guest code can open sockets: %q", p.Sockets)
	hasNetwork := slices.ContainsFunc(p.Interfaces, func(name string) bool { return name != "lo" })
	need(hasDevice || !hasNetwork, "the box has a network: %q", p.Interfaces)
	need(p.ReadOnlyRoot, "the root is not read-only")
	need(p.DiskBytes["/work"] > 0, "guest code cannot write to /work")
	for _, dir := range p.unsizedMounts(diskBytes) {
		need(p.boundedBySupervisor(dir, diskBytes), "%q is writable, and is not limited to %s", dir, size.Format(diskBytes))
	}
	return errors.Join(faults...)
}

// unsizedMounts are the writable folders that the runtime does not hold to the disk limit.
func (p *Proof) unsizedMounts(diskBytes int64) (dirs []string) {
	for dir, capacity := range p.DiskBytes {
		if !protocol.IsSized(capacity, diskBytes) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// boundedBySupervisor reports whether the supervisor has taken over a mount's limit, and can see how full it is.
func (p *Proof) boundedBySupervisor(dir string, diskBytes int64) bool {
	watched := slices.ContainsFunc(protocol.Mounts(diskBytes), func(mount protocol.Mount) bool { return mount.Dir == dir })
	return watched && p.FileRlimit == diskBytes && slices.Contains(p.Metered, dir)
}

// unsizedNote says which mounts the supervisor bounds, if any.
func (p *Proof) unsizedNote(diskBytes int64) string {
	dirs := p.unsizedMounts(diskBytes)
	if len(dirs) == 0 {
		return ""
	}
	return "; the runtime does not size " + strings.Join(dirs, ", ") +
		", so the kernel limits each file, and the supervisor stops code that takes a mount past its limit"
}

// A probeOutput keeps the first MiB of a stream.
type probeOutput struct{ text []byte }

func (h *probeOutput) Write(p []byte) (int, error) {
	h.text = append(h.text, p[:min(len(p), 1<<20-len(h.text))]...)
	return len(p), nil
}
