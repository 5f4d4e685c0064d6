package quickjs

// rejections are the rejected promises that nothing has handled yet.
type rejections struct {
	byPromise map[Value]rejection
	count     int
}

type rejection struct {
	reason Value
	order  int
}

// trackRejection owns both handles.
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
			oldest, next, ok = next, oldest, true
		}
		vm.Free(next.reason)
		vm.Free(promise)
	}
	vm.rejections = rejections{}
	return oldest.reason, ok
}
