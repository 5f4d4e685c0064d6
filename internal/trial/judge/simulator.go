// Package judge plays a trial: it runs a simulator's WebAssembly, shows a controller one observation at
// a time, and records what happens. Every provider uses it, and runs it where the controller cannot
// read its memory.
package judge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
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

// Describe returns the description that [Load] would find. It interprets the module, which is far
// quicker than compiling it.
func Describe(ctx context.Context, name string, binary []byte) (sandbox.Simulator, error) {
	s, err := load(ctx, name, binary, wazero.NewRuntimeConfigInterpreter())
	if err != nil {
		return sandbox.Simulator{}, err
	}
	return s.Simulator, s.Close()
}

func load(ctx context.Context, name string, binary []byte, config wazero.RuntimeConfig) (_ *Simulator, err error) {
	// The code must stop when its context ends. A loop that could not be stopped would also hold up the
	// whole process's garbage collector.
	config = config.WithMemoryLimitPages(memoryPages).WithCloseOnContextDone(true).WithDebugInfoEnabled(false)
	s := &Simulator{
		Simulator: sandbox.Simulator{Name: name, SHA256: record.Hash(binary)},
		runtime:   wazero.NewRuntimeWithConfig(ctx, config),
	}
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

// describe calls the module's describe function, which returns the address of JSON that ends with a
// zero byte.
func (s *Simulator) describe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	in, err := s.instantiate(ctx)
	if err != nil {
		return err
	}
	defer in.close()
	at, err := in.call(in.module.ExportedFunction("describe"))
	if err != nil {
		return err
	}
	memory := in.module.Memory()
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
	into.Parameters = d.Parameters
	into.Action = d.Action
	into.State = d.State
	into.Observation = d.Observation
	into.Tick = time.Duration(d.TickUs) * time.Microsecond
	return nil
}

// isName reports whether name is a letter followed by letters, digits and underscores.
func isName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(name, letters) == 0 && strings.Trim(name, letters+"0123456789_") == ""
}
