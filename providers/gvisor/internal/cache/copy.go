//go:build linux

package cache

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Another returns someone else's cache folder, to copy from. It makes nothing there.
func Another(cacheDir string) *Cache { return &Cache{dir: filepath.Join(cacheDir, "gvisor")} }

// CopyRootFS gives this cache a root file system that another has, and checks it against its ID.
func (c *Cache) CopyRootFS(from *Cache, id string) error {
	if sum, err := hashFile(c.RootFSPath(id)); err == nil && sum == id {
		return nil
	}
	folder, err := c.NewFolder()
	if err != nil {
		return err
	}
	defer folder.Remove()
	image := filepath.Join(folder.Dir(), "image")
	if err := linkOrCopy(from.RootFSPath(id), image); err != nil {
		return err
	}
	sum, err := hashFile(image)
	if err != nil {
		return err
	}
	if sum != id {
		return fmt.Errorf("%s does not match its digest: it is damaged, or was not copied whole", from.RootFSPath(id))
	}
	return Publish(image, c.RootFSPath(id))
}

// linkOrCopy saves gigabytes with a hard link, unless that would let another user change the result.
func linkOrCopy(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if os.Link(from, to) == nil {
		if isOursAlone(to) {
			return nil
		}
		if err := os.Remove(to); err != nil {
			return err
		}
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func isOursAlone(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	return info.Mode().Perm()&0o022 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// SetDefaults makes a runsc and a root file system those that a provider uses by default. The ones before them stay
// for a week, and then for as long as a sleeping session needs them.
func (c *Cache) SetDefaults(runsc, rootFS string) error {
	oldRunsc, runscErr := c.Resolve(DefaultRunsc)
	oldRootFS, rootFSErr := c.Resolve(DefaultRootFS)
	if runscErr == nil && rootFSErr == nil {
		c.Touch(oldRunsc, oldRootFS, "")
	}
	if err := c.Link(DefaultRunsc, filepath.Dir(c.RunscPath(runsc))); err != nil {
		return err
	}
	return c.Link(DefaultRootFS, c.RootFSPath(rootFS))
}
