package quickjs

import (
	"maps"
	"slices"
)

// rejections are the rejected promises that nothing has handled yet. Each entry holds a reference to
// its promise and to its reason.
type rejections struct {
	byPromise map[Value]rejection
	count     int
}

type rejection struct {
	reason Value
	order  int
}

// trackRejection is called when a promise is rejected with no handler, and again if it gets one. It
// must free both handles, and it owns the references in them.
func (vm *VM) trackRejection(promiseHandle, reasonHandle uint32, handled bool) {
	promise, reason := vm.valueAt(promiseHandle), vm.valueAt(reasonHandle)
	vm.call(free, uint64(promiseHandle))
	vm.call(free, uint64(reasonHandle))
	r := &vm.rejections
	if earlier, ok := r.byPromise[promise]; ok {
		delete(r.byPromise, promise)
		vm.Free(promise)
		vm.Free(earlier.reason)
	}
	if handled {
		vm.Free(promise)
		vm.Free(reason)
		return
	}
	if r.byPromise == nil {
		r.byPromise = map[Value]rejection{}
	}
	r.count++
	r.byPromise[promise] = rejection{reason, r.count}
}

// TakeRejections returns the reasons of the unhandled rejections, oldest first, and forgets them.
func (vm *VM) TakeRejections() (reasons []Value) {
	taken := vm.rejections.byPromise
	if len(taken) == 0 {
		return nil
	}
	vm.rejections = rejections{}
	byOrder := func(a, b Value) int { return taken[a].order - taken[b].order }
	for _, promise := range slices.SortedFunc(maps.Keys(taken), byOrder) {
		reasons = append(reasons, taken[promise].reason)
		vm.Free(promise)
	}
	return reasons
}
