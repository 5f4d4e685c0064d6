// Package judge plays a trial: it runs a simulator's WebAssembly, shows a controller one
// observation at a time, and records what happens. Every provider uses it, on the far side of
// a wall from the controller.
package judge

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	memoryPages     = 1024 // 64 MiB.
	maxNames        = 32
	maxDescription  = 16 << 10
	describeTimeout = time.Minute
)

// A Simulator is a compiled module. It is safe for concurrent use. Its code is stopped when the
// context that it was given ends.
type Simulator struct {
	sandbox.Simulator
	runtime wazero.Runtime
	module  wazero.CompiledModule
}

// Load compiles a module and asks it to describe itself. The cache may be nil. The module gets
// no files, and a clock and randomness that are the same in every run.
func Load(ctx context.Context, name string, binary []byte, cache wazero.CompilationCache) (*Simulator, error) {
	return load(ctx, name, binary, wazero.NewRuntimeConfig().WithCompilationCache(cache))
}

// Describe is what [Load] would find, in a fraction of the time that compiling takes.
func Describe(ctx context.Context, name string, binary []byte) (sandbox.Simulator, error) {
	s, err := load(ctx, name, binary, wazero.NewRuntimeConfigInterpreter())
	if err != nil {
		return sandbox.Simulator{}, err
	}
	return s.Simulator, s.Close()
}

func load(ctx context.Context, name string, binary []byte, config wazero.RuntimeConfig) (_ *Simulator, err error) {
	// A loop that could not be stopped would also hold up the whole process's garbage collector.
	config = config.WithMemoryLimitPages(memoryPages).WithCloseOnContextDone(true).WithDebugInfoEnabled(false)
	s := &Simulator{Simulator: sandbox.Simulator{Name: name, SHA256: record.Hash(binary)}, runtime: wazero.NewRuntimeWithConfig(ctx, config)}
	if _, err = wasi_snapshot_preview1.Instantiate(ctx, s.runtime); err == nil {
		s.module, err = s.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), binary)
	}
	if err == nil {
		err = s.describe(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the simulator %s: %w", name, err), s.Close())
	}
	return s, nil
}

// Close frees the compiled code.
func (s *Simulator) Close() error { return s.runtime.Close(context.Background()) }

func (s *Simulator) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	p, err := s.instantiate(ctx)
	if err != nil {
		return err
	}
	defer p.close()
	at, err := p.call(p.module.ExportedFunction("describe"))
	if err != nil {
		return err
	}
	memory := p.module.Memory()
	text, _ := memory.Read(uint32(at), min(maxDescription, memory.Size()-uint32(at)))
	text, _, _ = bytes.Cut(text, []byte{0})
	return parseDescription(text, &s.Simulator)
}

func parseDescription(text []byte, into *sandbox.Simulator) error {
	var d struct {
		TickUs                                 int32
		Parameters, Action, State, Observation []string
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&d); err != nil {
		return fmt.Errorf("its description: %w", err)
	}
	if d.TickUs <= 0 || len(d.Action) == 0 || len(d.State) == 0 || len(d.Observation) == 0 {
		return errors.New("its description needs a tickUs, an action, a state and an observation")
	}
	for _, names := range [][]string{d.Parameters, d.Action, d.State, d.Observation} {
		if len(names) > maxNames {
			return fmt.Errorf("its description has a list of more than %d names", maxNames)
		}
		for i, name := range names {
			if !isName(name) || slices.Contains(names[:i], name) {
				return fmt.Errorf("the name %q is repeated, or is not a letter and then letters, digits and underscores", name)
			}
		}
	}
	into.Parameters, into.Action, into.State, into.Observation = d.Parameters, d.Action, d.State, d.Observation
	into.Tick = time.Duration(d.TickUs) * time.Microsecond
	return nil
}

func isName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(name, letters) == 0 && strings.Trim(name, letters+"0123456789_") == ""
}

// A plant is one instance of a simulator. Its buffer holds the parameters, the action, the
// state, the observation and the score, in that order.
type plant struct {
	ctx    context.Context
	module api.Module
	step   api.Function
	buffer uint32
	stack  [1]uint64
}

func (s *Simulator) instantiate(ctx context.Context) (*plant, error) {
	for _, name := range []string{"describe", "buffer", "reset", "step"} {
		f := s.module.ExportedFunctions()[name]
		if f == nil || len(f.ParamTypes()) != 0 || !slices.Equal(f.ResultTypes(), []api.ValueType{api.ValueTypeI32}) || len(s.module.ExportedMemories()) == 0 {
			return nil, fmt.Errorf("it must export its memory, and %s() -> i32", name)
		}
	}
	module, err := s.runtime.InstantiateModule(ctx, s.module, wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize"))
	if err != nil {
		return nil, err
	}
	p := &plant{ctx: ctx, module: module, step: module.ExportedFunction("step")}
	at, err := p.call(module.ExportedFunction("buffer"))
	p.buffer = uint32(at)
	if count := len(s.Parameters) + len(s.Action) + len(s.State) + len(s.Observation) + 1; err == nil && p.view(0, count) == nil {
		err = errors.New("its buffer is outside its memory")
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *plant) close() { _ = p.module.Close(p.ctx) }

func (p *plant) call(function api.Function) (int32, error) {
	if err := function.CallWithStack(p.ctx, p.stack[:]); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return 0, errors.New(first)
	}
	return int32(p.stack[0]), nil
}

// view lends count numbers of the buffer, until the next call.
func (p *plant) view(from, count int) []byte {
	data, _ := p.module.Memory().Read(p.buffer+uint32(8*from), uint32(8*count))
	return data
}

func (p *plant) get(index int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(p.view(index, 1)))
}

func (p *plant) set(index int, value float64) {
	binary.LittleEndian.PutUint64(p.view(index, 1), math.Float64bits(value))
}
