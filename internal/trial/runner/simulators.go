//go:build linux

package runner

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tetratelabs/wazero"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/trial/judge"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A simulatorDir is a folder of simulators, each NAME.wasm, with their machine code cached in a folder
// beneath.
type simulatorDir string

func (s simulatorDir) load(ctx context.Context, name string) (*judge.Simulator, error) {
	binary, err := os.ReadFile(filepath.Join(string(s), name+".wasm"))
	if err != nil {
		return nil, err
	}
	// On another kind of CPU the cache misses, and the load fails because the cache is read-only. But
	// wazero keeps the compiled code in memory, so a second try succeeds quickly.
	if cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(string(s), "compiled")); err == nil {
		for range 2 {
			if simulator, err := judge.Load(ctx, name, binary, cache); err == nil {
				return simulator, nil
			}
		}
	}
	return judge.Load(ctx, name, binary, nil)
}

func (s simulatorDir) loadAll(ctx context.Context) (all []sandbox.Simulator, _ error) {
	paths, _ := filepath.Glob(string(s) + "/*.wasm")
	for _, path := range paths {
		simulator, err := s.load(ctx, strings.TrimSuffix(filepath.Base(path), ".wasm"))
		if err != nil {
			return nil, err
		}
		all = append(all, simulator.Simulator)
		_ = simulator.Close()
	}
	return all, nil
}

// list is `plimsoll-judge list`, which reports every simulator's description.
func (s simulatorDir) list(ctx context.Context, out *protocol.Writer) error {
	all, err := s.loadAll(ctx)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(all)
	return out.Write(&protocol.Message{Kind: protocol.Done, Blobs: [][]byte{text}})
}

// compile is `plimsoll-judge compile`, which is run when an image is built. It fills the cache, and
// makes the folder's content readable by whoever may enter the folder.
func (s simulatorDir) compile(ctx context.Context) error {
	if _, err := s.loadAll(ctx); err != nil {
		return err
	}
	return filepath.WalkDir(string(s), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == string(s) {
			return err
		}
		return os.Chmod(path, 0o755) //nolint:gosec // The folder's own mode keeps guest code out.
	})
}
