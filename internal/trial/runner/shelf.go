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

// A shelf is a folder of simulators, each NAME.wasm, with their machine code in a folder beneath.
type shelf string

func (s shelf) load(ctx context.Context, name string) (*judge.Simulator, error) {
	binary, err := os.ReadFile(filepath.Join(string(s), name+".wasm"))
	if err != nil {
		return nil, err
	}
	// On another kind of CPU the cache misses, and wazero fails because it cannot add to it.
	// It keeps what it has compiled, though, so a second try is quick.
	if cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(string(s), "compiled")); err == nil {
		for range 2 {
			if simulator, err := judge.Load(ctx, name, binary, cache); err == nil {
				return simulator, nil
			}
		}
	}
	return judge.Load(ctx, name, binary, nil)
}

func (s shelf) loadAll(ctx context.Context) (all []sandbox.Simulator, _ error) {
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

func (s shelf) list(ctx context.Context, out *protocol.Writer) error {
	all, err := s.loadAll(ctx)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(all)
	return out.Write(&protocol.Message{Kind: protocol.Done, Blobs: [][]byte{text}})
}

// compile fills the cache, and opens all that the shelf holds to whoever can enter it.
func (s shelf) compile(ctx context.Context) error {
	if _, err := s.loadAll(ctx); err != nil {
		return err
	}
	return filepath.WalkDir(string(s), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == string(s) {
			return err
		}
		return os.Chmod(path, 0o755) //nolint:gosec // The shelf's own mode keeps guest code out.
	})
}
