// Package quickjs runs the QuickJS engine on wazero. A [Runtime] is the engine,
// metered and compiled, with a snapshot of a started interpreter. A [VM] is one
// interpreter made from that snapshot.
//
// Nothing in a VM's memory is trusted: code that corrupts it can make its own VM
// trap, and no more.
package quickjs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/meter"
)

const wasmPage = 64 << 10

// Options say how to build a [Runtime].
type Options struct {
	// Engine returns the engine's verified binary. [NewRuntime] does not call it if the cache is filled.
	Engine func() ([]byte, error)
	// Scripts has wasm/boot.js and the modules that it may load.
	Scripts fs.FS
	// Host has the functions that the scripts may call.
	Host map[string]HostFunc
	// MemoryBytes bounds each VM's linear memory.
	MemoryBytes int64
	// CacheDir, if set, is a private folder for the native code and the snapshot.
	CacheDir string
	// Unmetered is for measuring what metering costs. Such a VM cannot be stopped.
	Unmetered bool
}

// A Runtime is the compiled engine and a base snapshot, from which it makes VMs. It is safe for
// concurrent use.
type Runtime struct {
	wazero      wazero.Runtime
	cache       wazero.CompilationCache
	module      wazero.CompiledModule
	image       *image
	host        map[string]HostFunc
	memoryBytes int
	// spare holds closed VMs whose memory has been reset to the base, for NewVM to reuse.
	spare chan *VM
	// borrowed is set if everything but the image belongs to another runtime. See [Runtime.WithBase].
	borrowed bool
}

// NewRuntime compiles and boots the engine, which takes under a second, or loads it from the cache,
// which takes milliseconds. A damaged cache is rebuilt.
func NewRuntime(ctx context.Context, options Options) (*Runtime, error) {
	if options.CacheDir == "" || options.Unmetered {
		return build(ctx, options, "")
	}
	c := &cache{options}
	if r, err := c.load(ctx); err == nil {
		return r, nil
	}
	return c.fill(ctx)
}

// meteredEngine returns the engine with metering added, and its data segments.
func meteredEngine(options Options) ([]byte, []meter.Segment, error) {
	binary, err := options.Engine()
	if err != nil {
		return nil, nil, err
	}
	return meter.Rewrite(binary, meter.Options{
		Tick:      "host_interrupt",
		Trap:      "JS_ThrowOutOfMemory", // Guest code can neither catch nor fake a trap.
		Unmetered: options.Unmetered,
	})
}

// build makes a runtime from nothing. If nativeDir is set, wazero keeps the native code there.
func build(ctx context.Context, options Options, nativeDir string) (*Runtime, error) {
	binary, data, err := meteredEngine(options)
	if err != nil {
		return nil, err
	}
	r, err := compile(ctx, options, binary, nativeDir)
	if err != nil {
		return nil, err
	}
	if err := r.boot(data, options.Scripts); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the interpreter: %w", err), r.Close())
	}
	return r, nil
}

// compile returns a runtime that has no image yet.
func compile(ctx context.Context, options Options, binary []byte, nativeDir string) (_ *Runtime, err error) {
	pages := options.MemoryBytes / wasmPage
	r := &Runtime{
		host:        options.Host,
		memoryBytes: int(pages * wasmPage),
		spare:       make(chan *VM, 4*runtime.GOMAXPROCS(0)),
	}
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(uint32(pages)).WithDebugInfoEnabled(false)
	if nativeDir != "" {
		r.cache, err = wazero.NewCompilationCacheWithDir(nativeDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(r.cache)
	}
	r.wazero = wazero.NewRuntimeWithConfig(ctx, config)
	if err = provideImports(ctx, r.wazero); err == nil {
		parallel := experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0))
		r.module, err = r.wazero.CompileModule(parallel, binary)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("compiling the engine: %w", err), r.Close())
	}
	return r, nil
}

// Close frees the compiled code and the base. It must come after the last use of any VM.
func (r *Runtime) Close() error {
	if r.borrowed {
		return r.image.base.Close()
	}
	ctx := context.Background()
	err := r.wazero.Close(ctx)
	if r.cache != nil {
		err = errors.Join(err, r.cache.Close(ctx))
	}
	if r.image != nil {
		err = errors.Join(err, r.image.base.Close())
	}
	return err
}
