package quickjs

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

// TakeRejection returns the reason of the oldest unhandled rejection, and forgets them all.
func (vm *VM) TakeRejection() (reason Value, ok bool) {
	oldest := rejection{reason: Undefined}
	for promise, next := range vm.rejections.byPromise {
		if !ok || next.order < oldest.order {
			oldest, next = next, oldest // The displaced reason is freed below.
			ok = true
		}
		vm.Free(next.reason)
		vm.Free(promise)
	}
	vm.rejections = rejections{}
	return oldest.reason, ok
}
