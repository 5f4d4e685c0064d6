package simulators

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/trial"
)

// ErrNotFound means that the shipped simulators are neither embedded nor in the cache.
var ErrNotFound = errors.New("the simulators are not built")

// goMod makes a module of the embedded source, so that it builds outside the repository.
const goMod = "module github.com/plimsoll-sandbox/plimsoll\n\ngo 1.26.0\n"

// Shipped returns the folder of our own simulators, from this program or else from the cache.
func Shipped(cacheDir string) (fs.FS, error) {
	if _, err := fs.Stat(embedded, "embedded"); err == nil {
		return fs.Sub(embedded, "embedded")
	}
	if dir := builtDir(cacheDir); cacheDir != "" && isBuilt(dir) {
		return os.DirFS(dir), nil
	}
	return nil, fmt.Errorf("%w: call wasm.BuildSimulators, or build this program with make", ErrNotFound)
}

// sourceFiles lists the embedded source. Reading what is embedded cannot fail, so this file ignores
// those errors.
func sourceFiles(pattern string) []string {
	names, _ := fs.Glob(trial.SimulatorSource(), pattern)
	return names
}

// builtDir returns the folder for the built simulators, whose name is a digest of their source.
func builtDir(cacheDir string) string {
	key := sha256.New()
	for _, name := range append(sourceFiles("sim/*"), sourceFiles("simulators/*/*")...) {
		content, _ := fs.ReadFile(trial.SimulatorSource(), name)
		fmt.Fprintf(key, "%s %d\n%s", name, len(content), content)
	}
	return filepath.Join(cacheDir, fmt.Sprintf("simulators-%x", key.Sum(nil)[:8]))
}

func moduleOf(folder string) string { return filepath.Base(folder) + ".wasm" }

func isBuilt(dir string) bool {
	for _, folder := range sourceFiles("simulators/*") {
		if _, err := os.Stat(filepath.Join(dir, moduleOf(folder))); err != nil {
			return false
		}
	}
	return true
}

// Build puts our own simulators into the cache, unless they are there, and returns their folder.
func Build(ctx context.Context, cacheDir string) (string, error) {
	dir := builtDir(cacheDir)
	if err := errors.Join(privatefs.Dir(cacheDir), privatefs.Dir(dir)); err != nil || isBuilt(dir) {
		return dir, err
	}
	temp, err := os.MkdirTemp(cacheDir, "build")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temp)
	err = errors.Join(
		os.CopyFS(filepath.Join(temp, "trial"), trial.SimulatorSource()),
		os.WriteFile(filepath.Join(temp, "go.mod"), []byte(goMod), 0o600),
	)
	if err != nil {
		return "", err
	}
	for _, folder := range sourceFiles("simulators/*") {
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-buildmode=c-shared", "-o", "out.wasm", "./trial/"+folder)
		build.Dir = temp
		// GOFLAGS has a value because an empty one would leave the flags of `go env -w` in force.
		build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=readonly")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("go build ./trial/%s: %w\n%s", folder, err, output)
		}
		binary, err := os.ReadFile(filepath.Join(temp, "out.wasm"))
		if err == nil {
			err = privatefs.WriteFile(filepath.Join(dir, moduleOf(folder)), binary)
		}
		if err != nil {
			return "", err
		}
	}
	return dir, nil
}
