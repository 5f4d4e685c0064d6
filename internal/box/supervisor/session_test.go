//go:build linux

package supervisor

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

func TestAttachNeedsTheSameTokenCallsAndSettings(t *testing.T) {
	for name, spoil := range map[string]func(*box, *protocol.Message){
		"":                    func(*box, *protocol.Message) {},
		"another token":       func(_ *box, m *protocol.Message) { m.Token = "other" },
		"an unsaved call":     func(b *box, _ *protocol.Message) { b.calls++ },
		"no settings":         func(_ *box, m *protocol.Message) { m.Settings = nil },
		"other limits":        func(_ *box, m *protocol.Message) { m.Settings.Limits.DiskBytes++ },
		"unsavable directory": func(b *box, _ *protocol.Message) { b.tree = nil },
	} {
		b := &box{settings: &protocol.Settings{}, session: session{token: "token", calls: 2, lastID: 7, tree: &tree{}, awaitingAttach: true}}
		m := &protocol.Message{Token: "token", Calls: 2, Settings: &protocol.Settings{}, Linger: time.Hour}
		spoil(b, m)
		reply, err := b.attach(m)
		if (err == nil) != (name == "") || b.awaitingAttach != (name != "") {
			t.Errorf("%q gave %v", name, err)
		}
		if err == nil && (reply.Ticket != 7 || b.linger != time.Hour) {
			t.Errorf("got %+v, and a linger of %s", reply, b.linger)
		}
	}
}

// changes scans a tree, and returns the paths and pieces that it reported.
func changes(tree *tree) (all [][]byte, err error) {
	tree.watcher.quiet()
	err = tree.scan(&receiver{batch: protocol.Batch{Send: func(blobs [][]byte) error {
		all = append(all, blobs...)
		return nil
	}}})
	return all, err
}

func testTree(t *testing.T, dir string, diskBytes int64) *tree {
	tree := newTree(dir, diskBytes)
	t.Cleanup(func() { _ = os.NewFile(uintptr(tree.watcher.fd), "inotify").Close() })
	return tree
}

func TestAScannedDirectoryIsRestoredAsItWas(t *testing.T) {
	from := t.TempDir()
	large := strings.Repeat("abc", protocol.PieceBytes/2)
	modified := time.Unix(1000, 0)
	put(t, from+"/d/large", large)
	put(t, from+"/empty", "")
	must(t, os.Symlink("d/large", from+"/link"), os.Chmod(from+"/empty", 0o500), os.Chtimes(from+"/d", modified, modified))
	saved, err := changes(testTree(t, from, 8<<20))
	must(t, err)

	to := t.TempDir()
	var r restorer
	if m := r.add(to, saved); m.Kind != protocol.Done {
		t.Fatalf("got %+v", m)
	}
	must(t, r.finish(to))
	content, contentErr := os.ReadFile(to + "/link")
	empty, emptyErr := os.Stat(to + "/empty")
	folder, folderErr := os.Stat(to + "/d")
	must(t, contentErr, emptyErr, folderErr)
	if string(content) != large || empty.Mode() != 0o500 || !folder.ModTime().Equal(modified) {
		t.Errorf("got %d bytes, the mode %v and the time %v", len(content), empty.Mode(), folder.ModTime())
	}
}

func TestAScanReportsOnlyWhatChanged(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"same", "rewritten", "removed"} {
		put(t, dir+"/"+name, "old")
		must(t, os.Chtimes(dir+"/"+name, time.Time{}, time.Unix(1, 0)))
	}
	tree := testTree(t, dir, 1<<20)
	_, err := changes(tree)
	must(t, err)

	put(t, dir+"/rewritten", "new") // Its size is the same, and its time is set back.
	must(t, os.Chtimes(dir+"/rewritten", time.Time{}, time.Unix(1, 0)), os.Remove(dir+"/removed"))
	got, err := changes(tree)
	must(t, err)
	if len(got) != 4 || !slices.EqualFunc(got[:3], blobs("removed", "", "rewritten"), slices.Equal) {
		t.Fatalf("got %q", got)
	}
}

func TestAScanChargesASparseFileInFull(t *testing.T) {
	dir := t.TempDir()
	put(t, dir+"/sparse", "")
	must(t, os.Truncate(dir+"/sparse", 2<<20))
	sent, err := changes(testTree(t, dir, 1<<20))
	wantProblem(t, replyFor(err), protocol.DiskFull)
	if len(sent) > 0 {
		t.Errorf("it sent %d blobs", len(sent))
	}
}

func TestRestoringFollowsNoLink(t *testing.T) {
	outside := t.TempDir()
	link := savedfile.Entry{Kind: savedfile.Link, Data: []byte(outside)}.Encode()
	file := savedfile.Entry{Kind: savedfile.Regular, Data: []byte("x")}.Encode()
	var r restorer
	wantProblem(t, r.add(t.TempDir(), blobs("link", string(link), "link/file", string(file))), protocol.Failed)
	if got := namesIn(t, outside); len(got) > 0 {
		t.Errorf("it wrote %q outside", got)
	}
}
