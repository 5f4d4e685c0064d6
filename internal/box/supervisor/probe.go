//go:build linux

package supervisor

import (
	"cmp"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// probe is `plimsoll-guest probe`, which the start-up proof runs as guest code. It sends no network
// traffic.
func probe() protocol.Probe {
	p := protocol.Probe{
		UID:          os.Getuid(),
		Capabilities: readFields("/proc/self/status")["CapEff"],
		ReadOnlyRoot: isReadOnly("/"),
		DiskBytes:    map[string]int64{},
		Packages:     packages(),
		Kernel:       describeKernel(),
		Cores:        runtime.NumCPU(),
	}
	var fs unix.Statfs_t
	p.TrueProc = unix.Statfs("/proc/stat", &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC
	p.KernelBytes, _ = memory()
	probeNetwork(&p)
	probeSupervisor(&p)
	probeDisk(&p)
	probeCgroup(&p)
	p.ProcessRlimit = enforcedProcessLimit()
	return p
}

func probeNetwork(p *protocol.Probe) {
	devices, _ := os.ReadFile("/proc/net/dev")
	for line := range strings.Lines(string(devices)) {
		name, counts, isDevice := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		// A kernel with tunnel modules puts a few unusable devices in every namespace. Those have carried nothing.
		hasTraffic := strings.Trim(counts, " 0\n") != ""
		if isDevice && (strings.HasPrefix(name, "eth") || hasTraffic) {
			p.Interfaces = append(p.Interfaces, name)
		}
	}
	families := map[string]int{
		"IPv4":    unix.AF_INET,
		"IPv6":    unix.AF_INET6,
		"netlink": unix.AF_NETLINK,
		"vsock":   unix.AF_VSOCK,
	}
	for name, family := range families {
		if _, err := unix.Socket(family, unix.SOCK_DGRAM, 0); err == nil {
			p.Sockets = append(p.Sockets, name)
		}
	}
}

// probeSupervisor notes each way in which guest code can reach the supervisor. There should be none.
func probeSupervisor(p *protocol.Probe) {
	if unix.Kill(1, 0) == nil {
		p.Reached = append(p.Reached, "signal it")
	}
	for _, path := range []string{"/proc/1/fd/0", "/proc/1/fd/1", "/proc/1/mem"} {
		if _, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
			p.Reached = append(p.Reached, "write to "+path)
		}
	}
	if _, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: attachSocket}); err == nil {
		p.Reached = append(p.Reached, "attach to it")
	}
	if os.Rename(filepath.Dir(attachSocket), "/tmp/moved") == nil {
		p.Reached = append(p.Reached, "move its socket")
	}
}

// probeDisk tries the box's own mounts, and the places that an image or a runtime may have left writable.
func probeDisk(p *protocol.Probe) {
	for _, dir := range []string{workDir, "/tmp", "/dev/shm", "/dev", "/var/tmp", "/run/lock"} {
		probeMount(p, dir)
	}
	var fileLimit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &fileLimit) == nil {
		p.FileRlimit = max(int64(fileLimit.Max), 0) // "Unlimited" converts to -1.
	}
	if unix.Access(terminationLog, unix.W_OK) == nil {
		p.DiskBytes[terminationLog] = 0
	}
}

// probeCgroup adds each limit's value under cgroup v2 to its value under v1. Only one of the two files exists.
func probeCgroup(p *protocol.Probe) {
	p.MemoryBytes = cgroupNumber("memory.max", 0) + cgroupNumber("memory/memory.limit_in_bytes", 0)
	p.Processes = cgroupNumber("pids.max", 0) + cgroupNumber("pids/pids.max", 0)
	period := cgroupNumber("cpu.max", 1) + cgroupNumber("cpu/cpu.cfs_period_us", 0)
	if period > 0 {
		quota := cgroupNumber("cpu.max", 0) + cgroupNumber("cpu/cpu.cfs_quota_us", 0)
		p.CPUs = float64(quota) / float64(period)
	}
}

// describeKernel returns the kernel's release and build stamp, and the first line of its log if that can be read.
func describeKernel() string {
	var name unix.Utsname
	_ = unix.Uname(&name)
	log := make([]byte, 8<<10)
	n, _ := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, log)
	firstLine, _, _ := strings.Cut(string(log[:max(n, 0)]), "\n")
	return strings.Join([]string{unix.ByteSliceToString(name.Release[:]), unix.ByteSliceToString(name.Version[:]), firstLine}, " ")
}

func isReadOnly(dir string) bool {
	var stat unix.Statfs_t
	if errors.Is(unix.Mkdir(dir+"probe", 0o700), unix.EROFS) {
		return true
	}
	return unix.Statfs(dir, &stat) == nil && stat.Flags&unix.ST_RDONLY != 0
}

// probeMount writes to a folder if it can, and notes its size and whether it counts what it holds.
func probeMount(p *protocol.Probe, dir string) {
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	defer file.Close()
	capacity, usedBefore := mountUsage(dir)
	p.DiskBytes[dir] = capacity
	written, _ := file.Write(make([]byte, 64<<10))
	if _, used := mountUsage(dir); written > 0 && used-usedBefore >= int64(written) {
		p.Metered = append(p.Metered, dir)
	}
}

// cgroupNumber returns the first or second word of a cgroup file, or zero if that is missing or means
// "no limit".
func cgroupNumber(file string, word int) int64 {
	content, _ := os.ReadFile("/sys/fs/cgroup/" + file)
	words := append(strings.Fields(string(content)), "", "")
	n, _ := strconv.ParseInt(words[word], 10, 64)
	return max(n, 0)
}

// enforcedProcessLimit returns RLIMIT_NPROC, or zero if the kernel does not enforce it. It tests that
// with a limit of 1, which is quicker than reaching the real one.
func enforcedProcessLimit() int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || forkUnder(limit.Max) != nil {
		return 0
	}
	if _, refused := errors.AsType[*exec.ExitError](forkUnder(1)); !refused {
		return 0
	}
	return int64(limit.Max)
}

// forkUnder tries to fork under a limit on processes. It limits a shell and not this process, which Go
// would end if it then needed a thread. The shell waits on its input until the limit is set.
func forkUnder(processes uint64) error {
	shell := exec.Command("/bin/sh", "-c", "read line; /bin/true && exit") //nolint:noctx // It ends at once.
	hold, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return err
	}
	err = unix.Prlimit(shell.Process.Pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: processes, Max: processes}, nil)
	_ = hold.Close()
	return cmp.Or(err, shell.Wait())
}
