//go:build linux

package supervisor

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// A host runs out of inotify instances only with many boxes, so this is not tested in one.
func TestChangesAreFoundWithoutInotify(t *testing.T) {
	dir := t.TempDir()
	tree := newTree(dir, 1<<20)
	_, tree.watcher.fd = unix.Close(tree.watcher.fd), -1
	for i, step := range []struct {
		content string
		changed bool
	}{{"one", true}, {"one", false}, {"two", true}} {
		changed := false
		err := errors.Join(os.WriteFile(dir+"/a", []byte(step.content), 0o600), os.Chtimes(dir+"/a", time.Time{}, time.Unix(1, 0)))
		if i == 0 || !tree.watcher.quiet() && tree.watcher.needsScan(nil, true) {
			err = errors.Join(err, tree.scan(&receiver{batch: protocol.Batch{Send: func([][]byte) error { changed = true; return nil }}}))
		}
		if err != nil || changed != step.changed {
			t.Errorf("step %d gave %v, %v", i, changed, err)
		}
	}
}
