package quickjs

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

const (
	i32, i64    = api.ValueTypeI32, api.ValueTypeI64
	wasiBadFile = 8
)

// imported is a function that the engine imports. Unless void is set, run returns its i32 result.
type imported struct {
	name   string
	params []api.ValueType
	void   bool
	run    func(vm *VM, args []uint64) uint32
}

// params returns n parameters of type i32.
func params(n int) []api.ValueType { return slices.Repeat([]api.ValueType{i32}, n) }

func always(result uint32) func(*VM, []uint64) uint32 {
	return func(*VM, []uint64) uint32 { return result }
}

// imports returns everything that the engine can reach, by module. There is no file, socket,
// environment or process behind any of it.
func imports() map[string][]imported {
	return map[string][]imported{
		"env": {
			{name: "host_call", params: params(5), run: func(vm *VM, a []uint64) uint32 {
				return vm.hostCall(uint32(a[0]), uint32(a[1]), uint32(a[3]), uint32(a[4]))
			}},
			{name: "host_interrupt", run: func(vm *VM, _ []uint64) uint32 {
				if vm.poll() {
					return 1
				}
				return 0
			}},
			{name: "host_promise_rejection", params: params(3), void: true, run: func(vm *VM, a []uint64) uint32 {
				vm.trackRejection(uint32(a[0]), uint32(a[1]), uint32(a[2]) != 0)
				return 0
			}},
			{name: "host_get_timezone_offset", params: params(2), run: always(0)}, // UTC
			{name: "host_module_normalize", params: params(2), run: always(0)},
			{name: "host_module_load", params: params(2), run: always(0)},
		},
		"wasi_snapshot_preview1": {
			{name: "clock_time_get", params: []api.ValueType{i32, i64, i32}, run: func(vm *VM, a []uint64) uint32 {
				binary.LittleEndian.PutUint64(vm.bytes(uint32(a[2]), 8), uint64(vm.Now().UnixNano()))
				return 0
			}},
			{name: "random_get", params: params(2), run: func(vm *VM, a []uint64) uint32 {
				rand.Read(vm.bytes(uint32(a[0]), uint32(a[1])))
				return 0
			}},
			{name: "fd_close", params: params(1), run: always(wasiBadFile)},
			{name: "fd_fdstat_get", params: params(2), run: always(wasiBadFile)},
			{name: "fd_seek", params: []api.ValueType{i32, i64, i32, i32}, run: always(wasiBadFile)},
			{name: "fd_write", params: params(4), run: always(wasiBadFile)},
		},
	}
}

// Now is the time that the code sees.
func (vm *VM) Now() time.Time {
	if vm.monitor == nil {
		return time.Now()
	}
	return vm.monitor.Now()
}

func provideImports(ctx context.Context, runtime wazero.Runtime) error {
	for module, functions := range imports() {
		builder := runtime.NewHostModuleBuilder(module)
		for _, f := range functions {
			var results []api.ValueType
			if !f.void {
				results = params(1)
			}
			builder.NewFunctionBuilder().WithGoFunction(api.GoFunc(func(ctx context.Context, stack []uint64) {
				vm := ctx.Value(vmKey{}).(*VM)
				result := f.run(vm, stack)
				if !f.void {
					stack[0] = uint64(result)
				}
			}), f.params, results).Export(f.name)
		}
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}
