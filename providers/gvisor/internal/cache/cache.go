//go:build linux

// Package cache is the gvisor provider's part of the cache folder, which any number of providers may share:
//
//	runsc/ID/         a runsc and its helpers, by their hash
//	rootfs/ID.erofs   a root file system, by its hash
//	templates/NAME/   a template
//	links/            symbolic links to those, such as to what `make gvisor` built last
//	work/NAME/        a box, or anything that is not finished
//
// An entry appears whole or not at all, and never changes. So an upgrade adds entries, and sleeping sessions keep theirs.
package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
)

const (
	runscDir     = "runsc"
	rootFSDir    = "rootfs"
	templatesDir = "templates"
	linksDir     = "links"
	workDir      = "work"

	rootFSSuffix = ".erofs"

	// unusedFor is how long an entry stays after the last provider said that it was needed. It is long, because a
	// daemon that is stopped cannot say so.
	unusedFor = 7 * 24 * time.Hour
)

// The links to what `make gvisor` built last.
const (
	DefaultRunsc  = "runsc"
	DefaultRootFS = "rootfs"
)

// A Cache is safe for concurrent use.
type Cache struct {
	dir string
}

// Open makes the folders if need be. An empty cacheDir means the default.
func Open(cacheDir string) (*Cache, error) {
	cacheDir, err := privatefs.CacheDir(cacheDir)
	if err == nil {
		cacheDir, err = filepath.Abs(cacheDir)
	}
	if err != nil {
		return nil, err
	}
	c := &Cache{dir: filepath.Join(cacheDir, "gvisor")}
	// Root runs programs from here, so no other user may be able to change any of it.
	for _, name := range []string{"..", ".", runscDir, rootFSDir, templatesDir, linksDir, workDir} {
		if err := privatefs.Dir(filepath.Join(c.dir, name)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Dir returns the folder that holds all the others.
func (c *Cache) Dir() string { return c.dir }

// RunscPath returns the path of the program with this ID.
func (c *Cache) RunscPath(id string) string { return filepath.Join(c.dir, runscDir, id, "runsc") }

// RootFSPath returns the path of the root file system with this ID.
func (c *Cache) RootFSPath(id string) string { return filepath.Join(c.dir, rootFSDir, id+rootFSSuffix) }

// TemplatePath returns the folder of the template with this name.
func (c *Cache) TemplatePath(name string) string { return filepath.Join(c.dir, templatesDir, name) }

// Link makes a link lead to the entry at a path, in one step.
func (c *Cache) Link(link, path string) error {
	target, err := filepath.Rel(filepath.Join(c.dir, linksDir), path)
	if err != nil {
		return err
	}
	folder, err := c.NewFolder()
	if err != nil {
		return err
	}
	defer folder.Remove()
	made := filepath.Join(folder.Dir(), "link")
	if err := os.Symlink(target, made); err != nil {
		return err
	}
	return os.Rename(made, filepath.Join(c.dir, linksDir, link))
}

// Resolve returns the ID or the name of the entry that a link leads to. It wraps [fs.ErrNotExist] if there is none.
func (c *Cache) Resolve(link string) (string, error) {
	target, err := filepath.EvalSymlinks(filepath.Join(c.dir, linksDir, link))
	return strings.TrimSuffix(filepath.Base(target), rootFSSuffix), err
}

// Publish moves a finished file or folder to its place. If another process was first, its entry serves.
func Publish(from, to string) error {
	err := filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Without this, a loss of power could leave an entry that has its name and not its content.
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
	if err == nil {
		err = os.Rename(from, to)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Touch says that a runsc, a root file system and a template are still needed.
func (c *Cache) Touch(runsc, rootFS, template string) {
	now := time.Now()
	for _, path := range []string{filepath.Dir(c.RunscPath(runsc)), c.RootFSPath(rootFS), c.TemplatePath(template)} {
		_ = os.Chtimes(path, now, now) // It may be missing.
	}
}

// Prune deletes the entries that have not been needed for long, except what `make gvisor` built last.
func (c *Cache) Prune() {
	runsc, _ := c.Resolve(DefaultRunsc)
	rootFS, _ := c.Resolve(DefaultRootFS)
	for _, kind := range []string{runscDir, rootFSDir, templatesDir} {
		entries, _ := os.ReadDir(filepath.Join(c.dir, kind))
		for _, entry := range entries {
			info, err := entry.Info()
			isDefault := entry.Name() == runsc || entry.Name() == rootFS+rootFSSuffix
			if err == nil && !isDefault && time.Since(info.ModTime()) > unusedFor {
				c.delete(filepath.Join(c.dir, kind, entry.Name()))
			}
		}
	}
	links, _ := os.ReadDir(filepath.Join(c.dir, linksDir))
	for _, link := range links {
		if _, err := c.Resolve(link.Name()); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(filepath.Join(c.dir, linksDir, link.Name()))
		}
	}
}

// delete moves an entry away first, so that no one finds half of it.
func (c *Cache) delete(path string) {
	if folder, err := c.NewFolder(); err == nil {
		_ = os.Rename(path, filepath.Join(folder.Dir(), "unused"))
		folder.Remove()
	}
}
