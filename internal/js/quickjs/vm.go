package quickjs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/meter"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
)

// Why a VM stopped in mid-step. After these, or any other error from [VM.Do], its
// memory is not to be trusted, and it can only be closed.
var (
	ErrOutOfMemory   = errors.New("out of memory")
	ErrStackOverflow = errors.New("stack overflow")
)

// A VM is one interpreter. It is not safe for concurrent use, and apart from Do,
// Memory, Capture and Close, its methods may be called only inside Do.
type VM struct {
	runtime *Runtime
	image   *image
	roots   roots
	ctx     context.Context
	module  api.Module
	memory  api.Memory
	backing snapshot.Memory
	// idle holds callables that are not in use. One cannot be entered twice, and a host
	// function may need the export that is running it.
	idle  [exportCount][]api.Function
	stack [5]uint64
	depth uint32

	supervisor Supervisor
	rejections rejections
	stopped    error
}

type vmKey struct{}

// NewVM returns an interpreter with the state of the base and delta.
func (r *Runtime) NewVM(delta *snapshot.Delta) (vm *VM, err error) {
	size := delta.Size(r.image.base)
	if size > r.memoryBytes {
		return nil, fmt.Errorf("the interpreter needs %d bytes, past the memory limit of %d", size, r.memoryBytes)
	}
	select {
	case vm = <-r.spare:
	default:
		if vm, err = r.instantiate(r.image); err != nil {
			return nil, err
		}
	}
	vm.growTo(size)
	delta.Apply(vm.Memory())
	err = vm.Do(nil, func() error {
		vm.call(setMemoryLimit, uint64(r.memoryBytes))
		return nil
	})
	if err != nil {
		vm.Close()
		return nil, err
	}
	return vm, nil
}

var anonymous = wazero.NewModuleConfig().WithName("").WithStartFunctions()

func (r *Runtime) instantiate(img *image) (*VM, error) {
	memory, err := img.base.NewMemory(r.memoryBytes)
	if err != nil {
		return nil, err
	}
	vm := &VM{runtime: r, image: img, roots: img.roots, backing: memory}
	vm.ctx = context.WithValue(context.Background(), vmKey{}, vm)
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return memory })
	vm.module, err = r.wazero.InstantiateModule(experimental.WithMemoryAllocator(vm.ctx, allocator), r.module, anonymous)
	if err != nil {
		memory.Free()
		return nil, err
	}
	vm.memory = vm.module.Memory()
	vm.growTo(img.base.Size())
	return vm, nil
}

func (vm *VM) growTo(size int) { vm.memory.Grow((uint32(size) - vm.memory.Size()) / wasmPage) }

// Memory returns a view of the linear memory, which is good until the VM next runs.
func (vm *VM) Memory() []byte {
	all, _ := vm.memory.Read(0, vm.memory.Size())
	return all
}

// Capture records the VM's state in delta, which must be what the VM was made from
// or last captured in.
func (vm *VM) Capture(delta *snapshot.Delta) snapshot.Patch {
	return delta.Capture(vm.image.base, vm.Memory())
}

// Close ends the interpreter. It must be called once, and be the VM's last use.
//
// Making a wazero instance and faulting its pages in costs several times as much as
// a short cell, so a few are kept. Memory is all the state that an instance at rest
// has, and every byte of it is first put back as it is in the base.
func (vm *VM) Close() {
	r := vm.runtime
	atRest := vm.stopped == nil && vm.depth == 0 && len(vm.rejections.byPromise) == 0
	if atRest && vm.image == r.image && len(r.spare) < cap(r.spare) &&
		len(vm.Memory()) == r.image.base.Size() && r.image.base.Restore(vm.backing) == nil {
		select {
		case r.spare <- vm:
			return
		default:
		}
	}
	_ = vm.module.Close(vm.ctx)
}

// halt is the panic that unwinds through the engine, and through our own calls into
// it, to Do.
type halt struct{}

// Do runs steps under a supervisor, which may be nil. It returns steps' error, or
// what stopped the VM.
func (vm *VM) Do(supervisor Supervisor, steps func() error) (err error) {
	vm.supervisor = supervisor
	defer func() {
		vm.supervisor = nil
		if vm.stopped == nil {
			vm.dropGrownStacks()
			return
		}
		if cause := recover(); cause != nil && cause != (halt{}) {
			panic(cause)
		}
		err = vm.stopped
	}()
	return steps()
}

var untouched [4 << 10]byte

// dropGrownStacks lets go of the callables after a deep recursion. Each keeps its native stack,
// which can reach megabytes that no limit counts. Only the engine's own stack shows how deep it went.
func (vm *VM) dropGrownStacks() {
	const deep = 32 << 10
	if mark := vm.Memory()[snapshot.HeapStart-deep:][:len(untouched)]; vm.depth == 0 && !bytes.Equal(mark, untouched[:]) {
		clear(mark)
		clear(vm.idle[:])
	}
}

// Stop abandons the VM at once. It does not return.
func (vm *VM) Stop(cause error) {
	if vm.stopped == nil {
		vm.stopped = cause
	}
	panic(halt{})
}

func (vm *VM) check(err error) {
	switch {
	case err == nil:
	case vm.module.ExportedGlobal(meter.TrappedGlobal).Get() != 0:
		vm.Stop(ErrOutOfMemory)
	case strings.Contains(err.Error(), "stack overflow") || int32(vm.module.ExportedGlobal("__stack_pointer").Get()) < scratchBytes:
		vm.Stop(ErrStackOverflow)
	default:
		first, _, _ := strings.Cut(err.Error(), "\n")
		vm.Stop(errors.New(first))
	}
}

// Seed sets the state of Math.random.
func (vm *VM) Seed(seed uint64) {
	binary.LittleEndian.PutUint64(vm.bytes(vm.roots.Random, 8), max(seed, 1)) // Zero would stay zero.
}

// PollSoon makes the interpreter ask its supervisor at its very next call or jump,
// not up to 10,000 later.
func (vm *VM) PollSoon() { clear(vm.bytes(vm.roots.Countdown, 4)) }
