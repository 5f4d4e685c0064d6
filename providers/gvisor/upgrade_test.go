//go:build linux

package gvisor_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// The upgrade is to the Docker provider's image, as an archive, and to a runsc that is installed as a release is.
func TestASleepingSessionOutlastsAnUpgrade(t *testing.T) {
	cache := NewGVisorCache(t)
	DockerHost(t)
	dir := t.TempDir()
	upgraded := gvisor.Config{Boxes: noPool, Image: filepath.Join(dir, "image.tar"), Runsc: filepath.Join(dir, "bin", "runsc")}
	script := `docker save -o "$0"/image.tar plimsoll/sandbox:latest && cp -RL "$1" "$0"/bin && echo another build >>"$0"/bin/runsc`
	Must(exec.CommandContext(t.Context(), "sh", "-euc", script, dir, cache.Path("links", "runsc")).Output())
	kept := openStore(t)
	withProvider := func(config gvisor.Config, use func(*sessions.Manager)) {
		provider := start(t, cache, config)
		defer provider.Close()
		manager := Manager(t, provider, sessions.Config{Store: kept})
		defer manager.Close()
		use(manager)
	}

	var old string
	withProvider(gvisor.Config{Boxes: noPool}, func(manager *sessions.Manager) {
		session := openSession(t, manager, "old")
		old = python(t, session, makeFrame).Evidence.Digest
		Must(0, session.Sleep(t.Context()))
	})

	// All that the old session needs looks unused, and is no longer the default.
	Must(0, os.RemoveAll(cache.Path("links")))
	unused := cache.Path("rootfs", "unused.erofs")
	Must(0, os.WriteFile(unused, nil, 0o600))
	longAgo := time.Now().AddDate(0, -1, 0)
	for _, path := range Must(filepath.Glob(cache.Path("*", "*"))) {
		Must(0, os.Chtimes(path, longAgo, longAgo))
	}
	withProvider(upgraded, func(manager *sessions.Manager) {
		Eventually(t, "the cache is pruned", func() bool { _, err := os.Stat(unused); return err != nil })
		session := openSession(t, manager, "old")
		for range 2 {
			if got := wantFrame(t, session).Evidence.Digest; got != old {
				t.Errorf("the old session names the image %s, want %s", got, old)
			}
			Must(0, session.Sleep(t.Context()))
		}
		fresh := openSession(t, manager, "new")
		if python(t, fresh, makeFrame).Evidence.Digest == old {
			t.Error("a new session has the old image")
		}
		Must(0, fresh.Close(t.Context()))

		// An operator can retire a runsc or an image by deleting it.
		Must(0, os.Remove(cache.Path("rootfs", strings.TrimPrefix(old, "sha256:")+".erofs")))
		if session.HasSnapshot() {
			t.Error("a checkpoint that cannot be restored counts as stored variables")
		}
		wantOnlyFiles(t, session, "it was made with other settings or programs")
		Must(0, session.Close(t.Context()))
	})
}
