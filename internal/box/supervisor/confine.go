//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/threads"
)

// confine restricts this process, and so every process that it starts.
func confine(countProcesses bool, processes int) error {
	threads.Spare(16)
	limit := func(resource int, n uint64) error {
		return unix.Setrlimit(resource, &unix.Rlimit{
			Cur: n,
			Max: n,
		})
	}
	err := limit(unix.RLIMIT_CORE, 0)
	if countProcesses {
		err = errors.Join(err, limit(unix.RLIMIT_NPROC, uint64(processes)))
	}
	if err = errors.Join(err, filterSystemCalls()); err != nil {
		return fmt.Errorf("confining the box: %w", err)
	}
	return nil
}

// forbidden are system calls that guest code does not need, and that have often led to flaws in the
// kernel.
var forbidden = []uint32{
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, unix.SYS_BPF,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_USERFAULTFD, unix.SYS_PERF_EVENT_OPEN,
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_UNSHARE, unix.SYS_SETNS,
	// System V and POSIX IPC objects outlive every process, so a trial's controller could leave data for
	// the next.
	unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET, unix.SYS_MQ_OPEN,
}

const newNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// filterSystemCalls installs a seccomp filter that denies the forbidden calls, new namespaces, and
// every socket that is not a Unix one. The box brings its own filter because an engine's profile may
// not apply inside gVisor or a virtual machine.
func filterSystemCalls() error {
	arch, known := map[string]uint32{
		"amd64": unix.AUDIT_ARCH_X86_64,
		"arm64": unix.AUDIT_ARCH_AARCH64,
	}[runtime.GOARCH]
	if !known {
		return errors.New("no filter for " + runtime.GOARCH)
	}
	const (
		// The offsets of fields in the kernel's struct seccomp_data.
		numberAt        = 0
		archAt          = 4
		firstArgumentAt = 16
		// x32 is the bit that marks a call of the x32 ABI.
		x32 = 1 << 30
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	// A jump skips ifSo instructions if its test holds, and ifNot instructions otherwise.
	jump := func(test uint16, k uint32, ifSo, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: ifSo, Jf: ifNot}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	deny := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	program := []unix.SockFilter{
		// 32-bit calls have other numbers, and their own way to open a socket.
		load(archAt),
		jump(unix.BPF_JEQ, arch, 1, 0),
		deny(unix.ENOSYS),
		load(numberAt),
		jump(unix.BPF_JGE, x32, 0, 1),
		deny(unix.ENOSYS),

		// A filter cannot read clone3's flags. On ENOSYS, the C library uses clone.
		jump(unix.BPF_JEQ, unix.SYS_CLONE3, 0, 1),
		deny(unix.ENOSYS),

		// clone may not make a namespace.
		jump(unix.BPF_JEQ, unix.SYS_CLONE, 0, 4),
		load(firstArgumentAt),
		jump(unix.BPF_JSET, newNamespaces, 0, 1),
		deny(unix.EPERM),
		allow,

		// socket and socketpair may make only Unix sockets.
		jump(unix.BPF_JEQ, unix.SYS_SOCKET, 1, 0),
		jump(unix.BPF_JEQ, unix.SYS_SOCKETPAIR, 0, 4),
		load(firstArgumentAt),
		jump(unix.BPF_JEQ, unix.AF_UNIX, 1, 0),
		deny(unix.EPERM),
		allow,
	}
	for _, number := range forbidden {
		program = append(program, jump(unix.BPF_JEQ, number, 0, 1), deny(unix.EPERM))
	}
	program = append(program, allow)

	// Both calls must be made on one thread. TSYNC then applies the filter to all the others.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&header)))
	if errno != 0 || thread != 0 {
		return fmt.Errorf("seccomp: thread %d: %w", thread, errno)
	}
	return nil
}
