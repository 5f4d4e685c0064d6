// Package threads keeps a Go program alive while guest code uses up the limit on processes.
package threads

import (
	"runtime"
	"sync"
)

// Spare starts count threads, and leaves them idle for the runtime to use. Go ends the process if it
// cannot start a thread, which a fork bomb would bring about. Spare also sets GOMAXPROCS to 1, so that
// few are needed.
func Spare(count int) {
	runtime.GOMAXPROCS(1)
	var started sync.WaitGroup
	started.Add(count)
	for range count {
		go func() {
			// Each goroutine holds its thread until all have one, which forces the runtime to start new ones.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		}()
	}
	started.Wait()
}
