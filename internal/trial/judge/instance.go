package judge

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// An instance is one running copy of a simulator. It shares a buffer of float64 with the judge, which
// holds the parameters, the action, the state, the observation and the score, in that order.
type instance struct {
	ctx    context.Context
	module api.Module
	step   api.Function
	// buffer is the buffer's address in the module's memory.
	buffer uint32
	// stack receives a function's result, so that a tick allocates nothing.
	stack [1]uint64
}

func (s *Simulator) instantiate(ctx context.Context) (*instance, error) {
	for _, name := range []string{"describe", "buffer", "reset", "step"} {
		f := s.module.ExportedFunctions()[name]
		signatureFits := f != nil && len(f.ParamTypes()) == 0 && slices.Equal(f.ResultTypes(), []api.ValueType{api.ValueTypeI32})
		if !signatureFits || len(s.module.ExportedMemories()) == 0 {
			return nil, fmt.Errorf("it must export its memory, and %s() -> i32", name)
		}
	}
	module, err := s.runtime.InstantiateModule(ctx, s.module, wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize"))
	if err != nil {
		return nil, err
	}
	in := &instance{ctx: ctx, module: module, step: module.ExportedFunction("step")}
	at, err := in.call(module.ExportedFunction("buffer"))
	in.buffer = uint32(at)
	count := len(s.Parameters) + len(s.Action) + len(s.State) + len(s.Observation) + 1
	if err == nil && in.view(0, count) == nil {
		err = errors.New("its buffer is outside its memory")
	}
	if err != nil {
		in.close()
		return nil, err
	}
	return in, nil
}

func (in *instance) close() { _ = in.module.Close(in.ctx) }

// call runs an exported function. Its error leaves out wazero's stack trace.
func (in *instance) call(function api.Function) (int32, error) {
	if err := function.CallWithStack(in.ctx, in.stack[:]); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return 0, errors.New(first)
	}
	return int32(in.stack[0]), nil
}

// view returns count numbers of the buffer, as bytes of the module's own memory, or nil if they are
// outside it. The slice is valid until the module's code next runs.
func (in *instance) view(from, count int) []byte {
	data, _ := in.module.Memory().Read(in.buffer+uint32(8*from), uint32(8*count))
	return data
}

func (in *instance) get(index int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(in.view(index, 1)))
}

func (in *instance) set(index int, value float64) {
	binary.LittleEndian.PutUint64(in.view(index, 1), math.Float64bits(value))
}
