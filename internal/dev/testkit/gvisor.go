package testkit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A GVisorCache is a cache folder that only one test uses, so that it can find, kill and count its own boxes. It
// has hard links to what `make gvisor` built: replace a file there, and never change one.
type GVisorCache struct {
	Dir string
	// seen has the name of each box and image that has been found in it.
	seen sync.Map
}

// makeTemplate puts the template for the default limits in the user's cache, so that each test need not make one.
var makeTemplate = sync.OnceValue(func() error {
	provider, err := gvisor.New(context.Background(), gvisor.Config{Boxes: sandbox.Boxes{PoolSize: -1}})
	if err != nil {
		return err
	}
	return provider.Close()
})

// NewGVisorCache calls [Skip] unless the provider can start. When the test ends, its boxes are killed.
func NewGVisorCache(tb testing.TB) *GVisorCache {
	tb.Helper()
	err := makeTemplate()
	if errors.Is(err, gvisor.ErrNotBuilt) || errors.Is(err, gvisor.ErrNotRoot) || errors.Is(err, gvisor.ErrNotLinux) {
		Skip(tb, err.Error())
	}
	Must(0, err)
	shared := Must(privatefs.CacheDir(""))
	c := WatchGVisorCache(tb, Must(os.MkdirTemp(shared, "test")))
	Must(0, os.Mkdir(c.Path(), 0o700))
	for _, name := range []string{"runsc", "rootfs", "templates", "links"} {
		Must(0, exec.CommandContext(tb.Context(), "cp", "-al", filepath.Join(shared, "gvisor", name), c.Path()).Run())
	}
	return c
}

// WatchGVisorCache is for a cache folder that the test fills by itself. When the test ends, its boxes are killed
// and it is removed.
func WatchGVisorCache(tb testing.TB, dir string) *GVisorCache {
	c := &GVisorCache{Dir: dir}
	tb.Cleanup(func() {
		c.KillBoxes()
		c.removeCgroups(tb)
		Must(0, os.RemoveAll(c.Dir))
	})
	return c
}

// Path returns a path in the provider's part of the folder.
func (c *GVisorCache) Path(names ...string) string {
	return filepath.Join(c.Dir, "gvisor", filepath.Join(names...))
}

// Work returns the names of the folders of boxes and images.
func (c *GVisorCache) Work() (names []string) {
	entries, _ := os.ReadDir(c.Path("work"))
	for _, entry := range entries {
		names = append(names, entry.Name())
		c.seen.Store(entry.Name(), true)
	}
	return names
}

// processes returns the pids of runsc's and gVisor's processes for the boxes that have been seen.
func (c *GVisorCache) processes() (pids []int) {
	c.Work()
	for _, path := range Must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		line, _ := os.ReadFile(path)
		args := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
		if _, ours := c.seen.Load(args[len(args)-1]); ours {
			pids = append(pids, Must(strconv.Atoi(filepath.Base(filepath.Dir(path)))))
		}
	}
	return pids
}

// Running reports whether any box has a process.
func (c *GVisorCache) Running() bool { return len(c.processes()) > 0 }

// KillBoxes sends SIGKILL to the processes of every box, and reports whether there were any.
func (c *GVisorCache) KillBoxes() bool {
	pids := c.processes()
	for _, pid := range pids {
		_ = Must(os.FindProcess(pid)).Kill()
	}
	return len(pids) > 0
}

func (c *GVisorCache) cgroups() (dirs []string) {
	for _, pattern := range []string{"/sys/fs/cgroup/plimsoll-*", "/sys/fs/cgroup/*/plimsoll-*"} {
		for _, dir := range Must(filepath.Glob(pattern)) {
			if _, ours := c.seen.Load(filepath.Base(dir)); ours {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

func (c *GVisorCache) removeCgroups(tb testing.TB) {
	Eventually(tb, "the test's cgroups are gone", func() bool {
		for _, dir := range c.cgroups() {
			_ = os.Remove(dir)
		}
		return len(c.cgroups()) == 0
	})
}

// Leftovers returns the folders, cgroups, processes and mounts that are there of the boxes that have been seen.
func (c *GVisorCache) Leftovers() []string {
	found := append(c.Work(), c.cgroups()...)
	for _, pid := range c.processes() {
		found = append(found, fmt.Sprint("process ", pid))
	}
	for line := range strings.Lines(string(Must(os.ReadFile("/proc/self/mounts")))) {
		if strings.Contains(line, c.Path("work")+"/") {
			found = append(found, line)
		}
	}
	return found
}
