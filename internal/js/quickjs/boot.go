package quickjs

// This file builds the base snapshot. It starts an interpreter, runs guest/wasm/boot.js in it, and
// keeps the memory that results.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/meter"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
)

const (
	// stackBytes is the engine's own limit on its stack. It is half of the real stack, so that deep
	// recursion throws an error before it can trap.
	stackBytes = 512 << 10
	// firstCollection is the heap size at which garbage is first collected. It is high enough that a short
	// cell never runs the collector, which would write to, and so copy, the pages that the VM shares with
	// the base.
	firstCollection = 4 << 20
	// headroom is free heap in the base, so that a short cell need not grow the memory.
	headroom = 192 << 10
	// scratchBytes is the size of the area through which the host passes arguments and results.
	scratchBytes = 4096
	bootScript   = "wasm/boot.js"
	// scriptPrefix starts the file name of each of our own frames in a stack trace.
	scriptPrefix = "plimsoll:"

	// These are QuickJS's flags for JS_Eval and JS_WriteObject.
	evalStrict      = 1 << 3
	evalCompileOnly = 1 << 5
	writeBytecode   = 1 << 0
	writeNoSource   = 1 << 4
)

// An image is a started interpreter, from which VMs are made.
type image struct {
	roots roots
	base  *snapshot.Base
}

// roots are the addresses of the things in a VM's memory that the host uses. They are stored with a
// base, in this order, so the fields must not change.
type roots struct {
	Runtime, Context uint32
	// Scratch is scratchBytes of memory for arguments.
	Scratch uint32
	// Random is where Math.random keeps its state.
	Random uint32
	// Countdown is where the interpreter counts the steps until it next polls for an interrupt.
	Countdown uint32
	// Entry is the function that boot.js returned.
	Entry Value
}

// boot starts one interpreter from nothing, and makes its memory the base.
func (r *Runtime) boot(data []meter.Segment, scripts fs.FS) error {
	initialBytes := int(r.module.ExportedMemories()["memory"].Min()) * wasmPage
	heap := layOutHeap(data, initialBytes-snapshot.HeapStart)
	blank := &image{base: snapshot.NewBase(heap)}
	defer blank.base.Close()

	// Compiling leaves garbage that the base should not hold, so it gets an interpreter of its own.
	modules := map[string][]byte{}
	err := r.withNewInterpreter(blank, func(vm *VM) error {
		builtins := strings.Fields(vm.Text(vm.Eval(listBuiltins, scriptPrefix, 1, 0)))
		return eachScript(scripts, func(name string, source []byte) (err error) {
			modules[name], err = vm.compileModule(name, source, builtins)
			return err
		})
	})
	if err != nil {
		return err
	}
	return r.withNewInterpreter(blank, func(vm *VM) error {
		if err := vm.findFields(); err != nil {
			return err
		}
		if err := vm.runBootScript(modules); err != nil {
			return err
		}
		vm.callByName("qjs_set_interrupt_handler", 1)
		vm.callByName("qjs_set_promise_rejection_handler", 1)
		vm.callByName("qjs_run_gc")
		vm.call(free, uint64(vm.malloc(headroom)))
		vm.callByName("qjs_set_gc_threshold", firstCollection)
		bootedHeap := slices.Clone(vm.Memory()[snapshot.HeapStart:])
		r.image = &image{roots: vm.roots, base: snapshot.NewBase(bootedHeap)}
		return nil
	})
}

// withNewInterpreter initialises the engine in a blank memory, lends the VM to use, and closes it.
func (r *Runtime) withNewInterpreter(blank *image, use func(*VM) error) error {
	vm, err := r.instantiate(blank)
	if err != nil {
		return err
	}
	defer vm.Close()
	return vm.Do(nil, func() error {
		vm.callByName("_initialize")
		if vm.callByName("qjs_init") != 0 {
			return errors.New("qjs_init failed")
		}
		vm.callByName("qjs_set_max_stack_size", stackBytes)
		vm.roots.Runtime = uint32(vm.callByName("qjs_get_runtime_ptr"))
		vm.roots.Context = uint32(vm.callByName("qjs_get_context_ptr"))
		vm.roots.Scratch = vm.malloc(scratchBytes)
		return use(vm)
	})
}

// callByName calls an export that only booting needs, and returns its result, or zero if it has none.
// It is slower than [VM.call].
func (vm *VM) callByName(export string, args ...uint64) uint64 {
	results, err := vm.module.ExportedFunction(export).Call(vm.ctx, args...)
	vm.check(err)
	return append(results, 0)[0]
}

const listBuiltins = `Object.getOwnPropertyNames(globalThis).filter((name) => name != "eval" && globalThis[name] instanceof Object).join(" ")`

// compileModule returns the bytecode of a CommonJS module, wrapped in a function. The built-ins that
// the source mentions become parameters of that function. So a module that is loaded late still gets
// the real Map, even if a cell has declared its own.
func (vm *VM) compileModule(name string, source []byte, builtins []string) ([]byte, error) {
	used := slices.DeleteFunc(slices.Clone(builtins), func(builtin string) bool {
		return !bytes.Contains(source, []byte(builtin))
	})
	wrapped := fmt.Sprintf("(function (require, module, {%s}) {{%s\n}})", strings.Join(used, ","), source)
	compiled := vm.Eval(wrapped, scriptPrefix+name, 1, evalStrict|evalCompileOnly)
	if compiled.IsException() {
		return nil, fmt.Errorf("%s: %w", name, vm.describeException())
	}
	start := vm.callByName("JS_WriteObject", vm.context(), uint64(vm.roots.Scratch), uint64(compiled), writeBytecode|writeNoSource)
	return slices.Clone(vm.bytes(uint32(start), vm.uint32At(vm.roots.Scratch))), nil
}

// runBootScript calls boot.js's export with the host functions and every module's bytecode. The
// bytecode stays in the VM's memory, so a stored session never needs a script from a later release.
func (vm *VM) runBootScript(modules map[string][]byte) error {
	object := func() Value { return Value(vm.callByName("JS_NewObject", vm.context())) }
	set := func(target Value, key string, value Value) {
		vm.withText(key, func(text uint32) {
			vm.callByName("JS_SetPropertyStr", vm.context(), uint64(target), uint64(text), uint64(value))
		})
	}
	host, bytecode := object(), object()
	for _, name := range slices.Sorted(maps.Keys(vm.runtime.host)) {
		vm.withText(name, func(text uint32) {
			handle := vm.callByName("qjs_new_host_function", uint64(text), uint64(len(name)), 0)
			set(host, name, vm.valueAt(uint32(handle)))
		})
	}
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		set(bytecode, name, vm.NewValue(modules[name]))
	}
	module := object()
	wrapper := vm.Load(modules[bootScript])
	global := Value(vm.callByName("JS_GetGlobalObject", vm.context()))
	if vm.apply(wrapper, Undefined, module, global).IsException() {
		return vm.describeException()
	}
	var start Value
	vm.withText("exports", func(text uint32) {
		start = Value(vm.callByName("JS_GetPropertyStr", vm.context(), uint64(module), uint64(text)))
	})
	vm.roots.Entry = vm.apply(start, host, bytecode)
	if vm.roots.Entry.IsException() {
		return vm.describeException()
	}
	return nil
}

func (vm *VM) describeException() error {
	describe := vm.Eval("(e) => `${e}\n${e?.stack}`", scriptPrefix, 1, 0)
	return errors.New(vm.Text(vm.apply(describe, vm.Exception())))
}

// findFields locates two fields of the engine's context that its API gives no way to set: the state of
// Math.random, and the countdown to the next interrupt poll.
func (vm *VM) findFields() (err error) {
	vm.roots.Random, err = vm.findField("Math.random()", 8, func(before, after []byte) bool {
		x := binary.LittleEndian.Uint64(before) // One step of xorshift64*.
		x ^= x >> 12
		x ^= x << 25
		x ^= x >> 27
		return x != 0 && x == binary.LittleEndian.Uint64(after)
	})
	if err != nil {
		return err
	}
	vm.roots.Countdown, err = vm.findField("for (let i = 0; i < 500; i++);", 4, func(before, after []byte) bool {
		// The countdown starts from 10,000, and each turn of the loop takes at least one from it.
		was, is := binary.LittleEndian.Uint32(before), binary.LittleEndian.Uint32(after)
		return was <= 10_000 && is+500 <= was
	})
	return err
}

// findField runs the script probe, and returns the address of the first field of the context, width
// bytes wide, that has changed in the expected way.
func (vm *VM) findField(probe string, width uint32, changed func(before, after []byte) bool) (uint32, error) {
	const contextBytes = 1024
	before := slices.Clone(vm.bytes(vm.roots.Context, contextBytes))
	vm.Eval(probe, scriptPrefix, 1, 0)
	after := vm.bytes(vm.roots.Context, contextBytes)
	for at := uint32(0); at < contextBytes; at += width {
		if changed(before[at:], after[at:]) {
			return vm.roots.Context + at, nil
		}
	}
	return 0, fmt.Errorf("no field of the context answers to %q", probe)
}
