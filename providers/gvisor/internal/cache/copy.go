//go:build linux

package cache

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var idPattern = regexp.MustCompile(`^([0-9a-f]{32}|[0-9a-f]{64})$`)

// CopyRunsc gives another cache the runsc with this ID, unless it has it.
func (c *Cache) CopyRunsc(id string, to *Cache) error {
	if _, err := os.Stat(to.RunscPath(id)); err == nil {
		return nil
	}
	if _, err := os.Stat(c.RunscPath(id)); err != nil {
		return err
	}
	copied, err := to.FindRunsc(c.RunscPath(id))
	if err == nil && copied != id {
		to.delete(filepath.Dir(to.RunscPath(copied)))
		return fmt.Errorf("%s does not match its digest", filepath.Dir(c.RunscPath(id)))
	}
	return err
}

// CopyRootFS gives another cache the root file system with this ID, unless it has it. On one disk the two share the
// file, which never changes.
func (c *Cache) CopyRootFS(id string, to *Cache) error {
	if _, err := os.Stat(to.RootFSPath(id)); err == nil {
		return nil
	}
	if _, err := c.FindRootFS("sha256:" + id); err != nil {
		return err
	}
	folder, err := to.NewFolder()
	if err != nil {
		return err
	}
	defer folder.Remove()
	image := filepath.Join(folder.Dir(), "image")
	if os.Link(c.RootFSPath(id), image) != nil {
		if err := copyFile(c.RootFSPath(id), image); err != nil {
			return err
		}
	}
	return Publish(image, to.RootFSPath(id))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// CopyPrograms gives another cache every runsc and root file system of this one. If that has no default ones, it
// gets this one's.
func (c *Cache) CopyPrograms(to *Cache) error {
	for dir, copyEntry := range map[string]func(string, *Cache) error{runscDir: c.CopyRunsc, rootFSDir: c.CopyRootFS} {
		entries, err := os.ReadDir(filepath.Join(c.dir, dir))
		for i := 0; i < len(entries) && err == nil; i++ {
			// A folder that has been copied about can have other files, such as .DS_Store.
			if id := strings.TrimSuffix(entries[i].Name(), rootFSSuffix); idPattern.MatchString(id) {
				err = copyEntry(id, to)
			}
		}
		if err != nil {
			return err
		}
	}
	runsc, noRunsc := c.Resolve(DefaultRunsc)
	rootFS, noRootFS := c.Resolve(DefaultRootFS)
	if noRunsc != nil || noRootFS != nil {
		return nil //nolint:nilerr // A cache need not have default programs.
	}
	return to.SetMissingDefaults(runsc, rootFS)
}

// SetMissingDefaults makes a runsc and a root file system the default ones, unless there are such.
func (c *Cache) SetMissingDefaults(runsc, rootFS string) error {
	for link, path := range map[string]string{DefaultRunsc: filepath.Dir(c.RunscPath(runsc)), DefaultRootFS: c.RootFSPath(rootFS)} {
		if _, err := c.Resolve(link); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := c.Link(link, path); err != nil {
			return err
		}
	}
	return nil
}
