// Package threads keeps a Go program alive beside a fork bomb.
package threads

import (
	"runtime"
	"sync"
)

// Spare starts threads ahead of need. Go ends the process if it cannot start one, and a
// fork bomb would leave no room.
func Spare(count int) {
	runtime.GOMAXPROCS(1)
	var started sync.WaitGroup
	started.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		}()
	}
	started.Wait()
}
