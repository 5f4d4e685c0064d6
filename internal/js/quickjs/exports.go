package quickjs

// This file has the lowest level of access to a VM: calls of the engine's exported functions, and
// checked views of its memory.

import (
	"encoding/binary"
	"errors"

	"github.com/tetratelabs/wazero/api"
)

// An export identifies one of the functions that the engine exports.
type export int

const (
	malloc export = iota
	free
	setMemoryLimit
	runGC
	jsCall
	jsEval
	jsEvalFunction
	jsExecutePendingJob
	jsFreeCString
	jsFreeValue
	jsGetException
	jsGetUint8Array
	jsNewString
	jsNewUint8Array
	jsParseJSON
	jsReadObject
	jsThrow
	jsToCString
	jsClassID
	jsPromiseState
	jsPromiseResult
	jsProxyTarget
	exportCount
)

var exportNames = [exportCount]string{
	malloc:              "malloc",
	free:                "free",
	setMemoryLimit:      "qjs_set_memory_limit",
	runGC:               "qjs_run_gc",
	jsCall:              "JS_Call",
	jsEval:              "JS_Eval2",
	jsEvalFunction:      "JS_EvalFunction",
	jsExecutePendingJob: "JS_ExecutePendingJob",
	jsFreeCString:       "JS_FreeCString",
	jsFreeValue:         "JS_FreeValue",
	jsGetException:      "JS_GetException",
	jsGetUint8Array:     "JS_GetUint8Array",
	jsNewString:         "JS_NewStringLen",
	jsNewUint8Array:     "JS_NewUint8ArrayCopy",
	jsParseJSON:         "JS_ParseJSON",
	jsReadObject:        "JS_ReadObject",
	jsThrow:             "JS_Throw",
	jsToCString:         "JS_ToCStringLen2",
	jsClassID:           "JS_GetClassID",
	jsPromiseState:      "JS_PromiseState",
	jsPromiseResult:     "JS_PromiseResult",
	jsProxyTarget:       "JS_GetProxyTarget",
}

var errBadAddress = errors.New("the engine passed an address outside its memory")

// call calls an export and returns its result. If the engine traps, call stops the VM and does not
// return.
func (vm *VM) call(e export, args ...uint64) uint64 {
	var function api.Function
	if n := len(vm.idle[e]) - 1; n >= 0 {
		function = vm.idle[e][n]
		vm.idle[e] = vm.idle[e][:n]
	} else {
		function = vm.module.ExportedFunction(exportNames[e])
	}
	// Nested calls can share vm.stack, because wazero reads the arguments before any of them begins, and
	// writes the result after they have all ended.
	copy(vm.stack[:], args)
	vm.check(function.CallWithStack(vm.ctx, vm.stack[:]))
	vm.idle[e] = append(vm.idle[e], function)
	return vm.stack[0]
}

func (vm *VM) context() uint64 { return uint64(vm.roots.Context) }

// bytes returns a view of memory that is valid until the engine next runs. It stops the VM if the
// range is out of bounds.
func (vm *VM) bytes(address, length uint32) []byte {
	view, ok := vm.memory.Read(address, length)
	if !ok {
		vm.Stop(errBadAddress)
	}
	return view
}

func (vm *VM) uint32At(address uint32) uint32 {
	return binary.LittleEndian.Uint32(vm.bytes(address, 4))
}

func (vm *VM) valueAt(address uint32) Value {
	return Value(binary.LittleEndian.Uint64(vm.bytes(address, 8)))
}

// malloc allocates in the engine's heap. It stops the VM if there is no room.
func (vm *VM) malloc(size int) uint32 {
	if size < vm.runtime.memoryBytes {
		if address := uint32(vm.call(malloc, uint64(size))); address != 0 {
			return address
		}
	}
	vm.Stop(ErrOutOfMemory)
	return 0
}

// withText lends the engine a copy of text that ends in a zero byte.
func (vm *VM) withText(text string, use func(address uint32)) { lend(vm, text, use) }

// lend copies data and a zero byte into the engine's heap, and frees the copy when use returns.
func lend[T string | []byte](vm *VM, data T, use func(address uint32)) {
	address := vm.malloc(len(data) + 1)
	target := vm.bytes(address, uint32(len(data)+1))
	target[copy(target, data)] = 0
	use(address)
	vm.call(free, uint64(address))
}
