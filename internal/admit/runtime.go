package admit

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// retuneBytes is how far the mapped memory moves before Go's limit is set again, which stops the world.
	retuneBytes = 16 << 20
	// Go collects once collectBytes have been freed in pieces of at least largeBytes. It finds smaller
	// pieces soon enough by itself.
	collectBytes = 48 << 20
	largeBytes   = 4 << 20
	// ownBytes is what the daemon's heap needs apart from the budget.
	ownBytes = 64 << 20
)

// A goRuntime keeps Go's garbage from taking what the budget has given to others. By itself Go lets
// the heap double before it collects, and it knows nothing of the interpreters' mapped memory. A nil
// goRuntime does nothing.
type goRuntime struct {
	// total is what the heap and the mapped memory may take together.
	total int64
	// ceiling is the limit that the process started with, from GOMEMLIMIT.
	ceiling int64

	mu sync.Mutex
	// mappedBytes is the mapped memory now, and tunedFor what it was when the limit was last set.
	mappedBytes, tunedFor int64
	garbage               int64
}

// startingLimit is read once, since later readings would see a limit of our own.
var startingLimit = sync.OnceValue(func() int64 { return debug.SetMemoryLimit(-1) })

func newGoRuntime(budget int64) *goRuntime {
	r := &goRuntime{total: budget + max(budget/8, ownBytes), ceiling: startingLimit()}
	r.setLimit()
	startPacing()
	return r
}

// mapped notes a change in the mapped memory, before it is made.
func (r *goRuntime) mapped(change int64) {
	if r == nil {
		return
	}
	r.mu.Lock()
	r.mappedBytes += change
	limit := int64(0)
	if max(r.mappedBytes-r.tunedFor, r.tunedFor-r.mappedBytes) >= retuneBytes {
		limit = r.setLimit()
	}
	r.mu.Unlock()
	if limit > 0 {
		collectIfPast(limit)
	}
}

// setLimit needs mu.
func (r *goRuntime) setLimit() int64 {
	r.tunedFor = r.mappedBytes
	limit := min(max(r.total-r.mappedBytes, ownBytes), r.ceiling)
	debug.SetMemoryLimit(limit)
	return limit
}

func collectIfPast(limit int64) {
	// Go acts on its limit only as it allocates, which an interpreter that fills its own memory does not.
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	if int64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) > limit {
		debug.FreeOSMemory()
	}
}

// freed notes bytes of the heap that are no longer needed.
func (r *goRuntime) freed(bytes int64) {
	if r == nil || bytes < largeBytes {
		return
	}
	r.mu.Lock()
	r.garbage += bytes
	due := r.garbage >= collectBytes
	if due {
		r.garbage = 0
	}
	r.mu.Unlock()
	if due {
		debug.FreeOSMemory()
	}
}

// startPacing makes Go collect sooner while its heap is mostly files and pages. Those hold no pointers, so
// they add nothing to the cost of a collection, and are no reason to allow as much garbage again.
var startPacing = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		paceAfterCollection(100)
	}
})

// paceAfterCollection sets GOGC, which is now percent, after the next collection and each one after it.
func paceAfterCollection(percent int) {
	// Nothing refers to this object, so the next collection runs its clean-up.
	runtime.AddCleanup(new([64]byte), func(percent int) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(samples)
		live := max(samples[0].Value.Uint64(), 1)
		garbage := samples[1].Value.Uint64() + collectBytes
		const step = 10 // Setting it stops the world, so small changes are passed over.
		wanted := int(min(max(100*garbage/live/step*step, step), 100))
		if wanted != percent {
			debug.SetGCPercent(wanted)
		}
		paceAfterCollection(wanted)
	}, percent)
}
