package npm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/guest"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
)

// This file runs npm, and keeps the archives: the one that plimsoll ships, and an operator's own.

const (
	manifestFile = "package.json"
	lockFile     = "package-lock.json"
	archiveFile  = "packages.archive"
)

// Shipped returns the packages that plimsoll ships, from this program or else from the cache. If they are in
// neither, the error matches [fs.ErrNotExist].
func Shipped(cacheDir string) (*Archive, error) {
	if len(embedded) > 0 {
		return Open(embedded)
	}
	if cacheDir == "" {
		return nil, fs.ErrNotExist
	}
	return openFile(shippedPath(cacheDir))
}

// Added returns the packages that [Add] has put in dir. If there are none, the error matches [fs.ErrNotExist].
func Added(dir string) (*Archive, error) { return openFile(filepath.Join(dir, archiveFile)) }

// HasShipped reports whether [Shipped] has an archive to read.
func HasShipped(cacheDir string) bool { return len(embedded) > 0 || exists(shippedPath(cacheDir)) }

// HasAdded reports whether [Added] has an archive to read.
func HasAdded(dir string) bool { return exists(filepath.Join(dir, archiveFile)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func openFile(path string) (*Archive, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	archive, err := Open(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return archive, nil
}

// shippedPath names the cached archive by a digest of what it is made from.
func shippedPath(cacheDir string) string {
	lock, _ := fs.ReadFile(guest.PackageManifests(), lockFile) // It is embedded.
	key := digest(fmt.Appendf(lock, "%d %d %v %v", format, packing, Builtins, builtinSources))
	return filepath.Join(cacheDir, "packages-"+key[:16]+".archive")
}

// FetchShipped puts the shipped packages into the cache, unless they are there, and returns the archive's path.
func FetchShipped(ctx context.Context, cacheDir string) (string, error) {
	path := shippedPath(cacheDir)
	if _, err := openFile(path); err == nil {
		return path, nil
	}
	temp, err := scratchIn(cacheDir)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temp)
	if err := os.CopyFS(temp, guest.PackageManifests()); err != nil {
		return "", err
	}
	// The built-in modules need the devDependencies, which NODE_ENV could turn off.
	if err := npm(ctx, temp, "ci", "--include=dev"); err != nil {
		return "", err
	}
	archive, err := pack(temp, builtinSources)
	if err != nil {
		return "", err
	}
	return path, privatefs.WriteFile(path, archive)
}

// Add installs packages into dir. A spec is whatever `npm install` takes, such as "zod" or "zod@4.1.0".
func Add(ctx context.Context, dir string, specs []string) error {
	return change(ctx, dir, "install", specs)
}

// Remove takes packages out of dir.
func Remove(ctx context.Context, dir string, names []string) error {
	has, _ := readManifest(dir) // Without one, nothing has been added.
	for _, name := range names {
		if has.Dependencies[name] == "" {
			return fmt.Errorf("%q is not among the packages that were added to %s", name, dir)
		}
	}
	return change(ctx, dir, "uninstall", names)
}

// change has npm "install" or "uninstall" some packages of the operator's, and makes their archive in dir again.
// The folder keeps npm's package.json and lock file, so the other packages keep their versions. After an error they
// are as they were.
func change(ctx context.Context, dir, command string, specs []string) error {
	temp, err := scratchIn(dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	for _, name := range []string{manifestFile, lockFile} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			content, err = []byte("{}"), nil
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(temp, name), content, 0o600)
		}
		if err != nil {
			return err
		}
	}
	args := []string{command, "--save-exact", "--install-links", "--"}
	for _, spec := range specs {
		// npm runs in another folder, so a path of the operator's must be absolute.
		if absolute, err := filepath.Abs(spec); err == nil && strings.HasPrefix(spec, ".") {
			spec = absolute
		}
		args = append(args, spec)
	}
	if err := npm(ctx, temp, args...); err != nil {
		return err
	}
	archive, err := pack(temp, nil)
	if err != nil {
		return err
	}
	return errors.Join(
		os.Rename(filepath.Join(temp, manifestFile), filepath.Join(dir, manifestFile)),
		os.Rename(filepath.Join(temp, lockFile), filepath.Join(dir, lockFile)),
		privatefs.WriteFile(filepath.Join(dir, archiveFile), archive),
	)
}

// scratchIn makes a temporary folder in dir, which no other user may be able to write to.
func scratchIn(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = privatefs.Dir(dir)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, "npm")
}

// npm runs the user's own npm, so that their registry, proxy and credentials apply. It runs no script of a package's.
func npm(ctx context.Context, dir string, args ...string) error {
	flags := []string{"--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"}
	cmd := exec.CommandContext(ctx, "npm", slices.Concat(flags, args)...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("npm %s: %w\n%s", args[0], err, output)
	}
	return nil
}
