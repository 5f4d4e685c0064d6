package quickjs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
)

// A Monitor watches the code that a VM runs, and decides when to interrupt it.
type Monitor interface {
	// Poll is called about once a millisecond, or more often, while code runs. Returning true asks the
	// interpreter to unwind. No catch block can prevent that, but a built-in that is in a long loop may
	// not notice it. To end such a loop, Poll may call [VM.Stop].
	Poll() (interrupt bool)
	// Now is the time that the code sees.
	Now() time.Time
	// AllowMemory is asked before the VM's memory grows to a size, and AllowCopy before a large value is
	// copied out of it. They may wait. If they report false, the code is out of memory.
	AllowMemory(bytes int) bool
	AllowCopy(bytes int) bool
}

// A HostFunc is a Go function that the guest's scripts can call. Its result is converted by
// [VM.NewValue], and its error is thrown. It must not trust its arguments.
type HostFunc func(args Args) (any, error)

// Args are the arguments of a [HostFunc]. One that is missing or of the wrong type
// reads as empty, or as NaN.
type Args struct {
	VM    *VM
	count uint32
	// handles is the address of an array of count pointers, each to a Value.
	handles uint32
}

// Monitor returns the monitor of the running code.
func (a Args) Monitor() Monitor { return a.VM.monitor }

// Value returns argument i, or Undefined. The engine still owns it, so it must not be freed.
func (a Args) Value(i int) Value {
	if uint32(i) >= a.count {
		return Undefined
	}
	return a.VM.valueAt(a.VM.uint32At(a.handles + 4*uint32(i)))
}

// Number returns argument i.
func (a Args) Number(i int) float64 { return a.Value(i).Number() }

// Int returns argument i without its fraction, or zero if it is not a safe integer.
func (a Args) Int(i int) int {
	if f := a.Number(i); math.Abs(f) <= 1<<53 {
		return int(f)
	}
	return 0
}

// Text returns a copy of argument i, a string or a Uint8Array.
func (a Args) Text(i int) string { return a.VM.Text(a.Value(i)) }

// Bytes returns a copy of argument i, a string or a Uint8Array.
func (a Args) Bytes(i int) (data []byte) {
	a.View(i, func(b []byte) {
		a.VM.beforeCopy(len(b))
		data = append([]byte{}, b...)
	})
	return data
}

// View lends the bytes of argument i, as [VM.View] does.
func (a Args) View(i int, use func([]byte)) { a.VM.View(a.Value(i), use) }

// Throw is an error that a [HostFunc] returns to choose what guest code catches.
type Throw struct {
	// Type names a built-in error class. Empty means Error.
	Type       string         `json:"type,omitempty"`
	Message    string         `json:"message"`
	Properties map[string]any `json:"properties,omitempty"`
}

// Error implements error.
func (t *Throw) Error() string { return t.Message }

// OpMakeError is the first argument of [VM.Enter] that asks the entry function to turn a Throw into a
// JavaScript error. The user of the VM defines every other operation.
const OpMakeError = Value(0)

// hostCall runs the host function that the engine names. It returns the address of the result, which
// the engine frees, or zero if there is an exception to throw.
func (vm *VM) hostCall(name, nameLength, count, handles uint32) uint32 {
	vm.poll()
	function := vm.runtime.host[string(vm.bytes(name, nameLength))]
	if function == nil {
		vm.Stop(errors.New("the engine called a host function that does not exist"))
	}
	result, err := function(Args{VM: vm, count: count, handles: handles})
	if err != nil {
		vm.throw(err)
		return 0
	}
	value := vm.NewValue(result)
	if value.IsException() {
		return 0
	}
	handle := vm.malloc(8)
	binary.LittleEndian.PutUint64(vm.bytes(handle, 8), uint64(value))
	return handle
}

func (vm *VM) throw(err error) {
	throw, ok := errors.AsType[*Throw](err)
	if !ok {
		throw = &Throw{Message: fmt.Sprint(err)}
	}
	value := vm.Enter(OpMakeError, vm.NewValue(throw))
	if value.IsException() {
		return
	}
	vm.call(jsThrow, vm.context(), uint64(value))
}

// poll reports whether the monitor wants the code interrupted.
func (vm *VM) poll() bool {
	if vm.monitor == nil || !vm.monitor.Poll() {
		return false
	}
	// Metering ticks and host calls also poll, but cannot act on the answer. So make the
	// interpreter itself ask again.
	vm.PollSoon()
	return true
}
