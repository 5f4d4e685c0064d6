package quickjs

import "encoding/binary"

// Eval runs source as a global script whose first line has the given number. flags are those of
// JS_Eval.
func (vm *VM) Eval(source, filename string, line, flags int) (result Value) {
	const optionsVersion, optionsBytes = 1, 16
	// One allocation holds the engine's JSEvalOptions, then the file name, then the source.
	lend(vm, string(make([]byte, optionsBytes))+filename+"\x00"+source, func(at uint32) {
		options := vm.bytes(at, optionsBytes)[:0]
		for _, field := range [...]uint32{optionsVersion, uint32(flags), at + optionsBytes, uint32(line)} {
			options = binary.LittleEndian.AppendUint32(options, field)
		}
		text := uint64(at) + optionsBytes + uint64(len(filename)) + 1
		result = Value(vm.call(jsEval, vm.context(), text, uint64(len(source)), uint64(at)))
	})
	return result
}

// Load evaluates the bytecode of a module to the function that wraps it.
func (vm *VM) Load(bytecode []byte) (v Value) {
	const readBytecode = 1 << 0
	lend(vm, bytecode, func(at uint32) {
		v = Value(vm.call(jsReadObject, vm.context(), uint64(at), uint64(len(bytecode)), readBytecode))
	})
	if v.IsException() {
		return v
	}
	return Value(vm.call(jsEvalFunction, vm.context(), uint64(v)))
}

// Enter calls the function that boot.js returned, and frees args.
func (vm *VM) Enter(args ...Value) Value {
	result := vm.apply(vm.roots.Entry, args...)
	for _, arg := range args {
		vm.Free(arg)
	}
	return result
}

// apply calls a function with up to four arguments, which it passes in the scratch memory. The
// function may read them for as long as it runs, so each level of nesting has its own frame there.
func (vm *VM) apply(function Value, args ...Value) Value {
	const (
		resultBytes = 8 // The start of the scratch memory takes the engine's out-parameters.
		frameBytes  = 4 * 8
	)
	at := vm.roots.Scratch + resultBytes + frameBytes*vm.depth
	vm.depth++
	if at+frameBytes > vm.roots.Scratch+scratchBytes {
		vm.Stop(ErrStackOverflow)
	}
	slots := vm.bytes(at, frameBytes)[:0]
	for _, arg := range args {
		slots = binary.LittleEndian.AppendUint64(slots, uint64(arg))
	}
	result := Value(vm.call(jsCall, vm.context(), uint64(function), uint64(Undefined), uint64(len(args)), uint64(at)))
	vm.depth--
	return result
}

// RunJob runs one promise job. It reports whether there was one, and whether it threw.
func (vm *VM) RunJob() (ran, threw bool) {
	status := int32(vm.call(jsExecutePendingJob, uint64(vm.roots.Runtime), uint64(vm.roots.Scratch)))
	return status != 0, status < 0
}

// ClassID returns the engine's number for the kind of an object, which no code can fake.
func (vm *VM) ClassID(v Value) int { return int(uint32(vm.call(jsClassID, uint64(v)))) }

// PromiseState returns 0 for pending, 1 for fulfilled, 2 for rejected, and -1 if v is not a promise.
func (vm *VM) PromiseState(v Value) int {
	return int(int32(vm.call(jsPromiseState, vm.context(), uint64(v))))
}

// PromiseResult returns what a promise settled with.
func (vm *VM) PromiseResult(v Value) Value {
	return Value(vm.call(jsPromiseResult, vm.context(), uint64(v)))
}

// ProxyTarget returns a proxy's target. It throws if v is not a proxy.
func (vm *VM) ProxyTarget(v Value) Value {
	return Value(vm.call(jsProxyTarget, vm.context(), uint64(v)))
}
