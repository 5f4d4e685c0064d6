//go:build linux

package supervisor

import (
	"fmt"
	"math/rand/v2"
	"runtime"

	"golang.org/x/sys/unix"
)

// An identity is a uid and a gid.
type identity struct{ uid, gid int }

// identities returns those of guest code and of a trial's judge. They are the image's, unless own is
// set. Then the uids are random, because a shared kernel counts one uid's processes across all its
// boxes.
func identities(own bool) (guest, judge identity) {
	guest = identity{1000, 1000}
	judge = identity{1001, 1001}
	if own {
		guest.uid = 1<<30 + 2*rand.IntN(1<<28)
		judge.uid = guest.uid + 1
	}
	return guest, judge
}

// The process's identity is its main thread's. Locking that thread keeps a [user]'s goroutine from
// changing it.
func init() { runtime.LockOSThread() }

// A user is an identity without privileges, with a directory of its own.
type user struct {
	identity
	dir string
	env []string
	// tasks run on a thread that has the user's rights to files, and no more.
	tasks chan func()
}

// newUser starts the user's thread. threads is how many the user's numerical libraries should start.
func newUser(id identity, dir string, threads int) (*user, error) {
	u := &user{
		identity: id,
		dir:      dir,
		tasks:    make(chan func()),
		env: []string{
			"PATH=" + home + "/env/bin:/usr/local/bin:/usr/bin:/bin",
			"HOME=/tmp",
			"USER=guest",
			"LANG=C.UTF-8",
			"TZ=UTC",
			// With no network, an install that must download fails at once, and is not tried again.
			"PIP_NO_INDEX=1",
			"PIP_DISABLE_PIP_VERSION_CHECK=1",
			"npm_config_offline=true",
			"npm_config_update_notifier=false",
			fmt.Sprint("OMP_NUM_THREADS=", threads),
			fmt.Sprint("OPENBLAS_NUM_THREADS=", threads),
		},
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // It is never unlocked, so no other goroutine gets this thread.
		const unchanged = ^uintptr(0)
		// The raw calls change this thread alone. Its real uid stays root's, so the user cannot signal it.
		for _, call := range [][2]int{{unix.SYS_SETRESGID, id.gid}, {unix.SYS_SETRESUID, id.uid}} {
			if _, _, errno := unix.RawSyscall(uintptr(call[0]), unchanged, uintptr(call[1]), unchanged); errno != 0 {
				started <- fmt.Errorf("becoming user %d: %w", id.uid, errno)
				return
			}
		}
		close(started)
		for task := range u.tasks {
			task()
		}
	}()
	return u, <-started
}

// do runs a task with the user's rights, and waits for it. A task must not call do.
func (u *user) do(task func()) {
	done := make(chan struct{})
	u.tasks <- func() {
		defer close(done)
		task()
	}
	<-done
}
