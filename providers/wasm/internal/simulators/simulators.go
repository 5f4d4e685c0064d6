// Package simulators finds the wasm provider's simulators, and compiles each at its first trial.
package simulators

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/tetratelabs/wazero"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/trial/judge"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Set is the simulators that a provider offers. It is safe for concurrent use once all of its
// folders have been added. The zero Set is empty.
type Set struct {
	// CacheDir, if set, is a private folder for descriptions and native code.
	CacheDir string
	// Described lists the simulators that have been added.
	Described []sandbox.Simulator
	modules   map[string]*module
}

// A module is one simulator. The fields after once are set at its first trial.
type module struct {
	binary   []byte
	once     sync.Once
	cache    wazero.CompilationCache
	compiled *judge.Simulator
	err      error
}

// Add adds each NAME.wasm in a folder. It is an error if there is none.
func (s *Set) Add(ctx context.Context, folder fs.FS) error {
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return err
	}
	before := len(s.Described)
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".wasm"); ok && !strings.HasPrefix(entry.Name(), ".") {
			if err := s.add(ctx, folder, name); err != nil {
				return err
			}
		}
	}
	if len(s.Described) == before {
		return errors.New("it has no file named NAME.wasm")
	}
	return nil
}

func (s *Set) add(ctx context.Context, folder fs.FS, name string) error {
	if ok, _ := regexp.MatchString(`^[\w.-]{1,64}$`, name); !ok || s.modules[name] != nil {
		return fmt.Errorf(`the name %q is taken, or is not up to 64 letters, digits and "._-"`, name)
	}
	binary, err := fs.ReadFile(folder, name+".wasm")
	if err != nil {
		return err
	}
	described, err := s.describe(ctx, name, binary)
	if err != nil {
		return err
	}
	if s.modules == nil {
		s.modules = map[string]*module{}
	}
	s.Described = append(s.Described, described)
	s.modules[name] = &module{binary: binary}
	return nil
}

// describe asks a module to describe itself. It caches the answer, so that a later start need only
// hash the module.
func (s *Set) describe(ctx context.Context, name string, binary []byte) (described sandbox.Simulator, err error) {
	if s.CacheDir == "" {
		return judge.Describe(ctx, name, binary)
	}
	digest := record.Hash(binary)
	file := filepath.Join(s.CacheDir, "simulator-"+digest[:32]+".json")
	cached, err := os.ReadFile(file)
	if err == nil && json.Unmarshal(cached, &described) == nil && described.SHA256 == digest {
		described.Name = name
		return described, nil
	}
	described, err = judge.Describe(ctx, name, binary)
	if err != nil {
		return described, err
	}
	if content, err := json.Marshal(described); err == nil {
		_ = privatefs.WriteFile(file, content) // Without it, the next start is only slower.
	}
	return described, nil
}

// Compiled returns the named simulator, which it compiles at the first call. A failure is remembered
// too.
func (s *Set) Compiled(ctx context.Context, name string) (*judge.Simulator, error) {
	m := s.modules[name]
	if m == nil {
		return nil, fmt.Errorf("there is no simulator %.64q", name)
	}
	m.once.Do(func() {
		ctx := context.WithoutCancel(ctx) // Later trials share the result.
		dir := filepath.Join(s.CacheDir, "native-"+record.Hash(m.binary)[:32])
		if s.CacheDir != "" {
			m.cache, _ = wazero.NewCompilationCacheWithDir(dir) // If this fails, there is no cache.
		}
		m.compiled, m.err = judge.Load(ctx, name, m.binary, m.cache)
		if m.err != nil && m.cache != nil {
			_ = os.RemoveAll(dir) // The cache may be damaged, so try without it.
			m.compiled, m.err = judge.Load(ctx, name, m.binary, nil)
		}
	})
	return m.compiled, m.err
}

// Close frees the compiled simulators. It must come after the last trial.
func (s *Set) Close() (err error) {
	for _, m := range s.modules {
		if m.compiled != nil {
			err = errors.Join(err, m.compiled.Close())
		}
		if m.cache != nil {
			err = errors.Join(err, m.cache.Close(context.Background()))
		}
	}
	return err
}
