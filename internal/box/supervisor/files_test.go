//go:build linux

package supervisor

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// obstacles returns a work directory with a file, a folder, a FIFO and two links into a second directory.
func obstacles(t *testing.T) (root, outside string) {
	root = t.TempDir()
	outside = t.TempDir()
	put(t, root+"/folder/file", "old")
	put(t, outside+"/file", "outside")
	must(t, os.Symlink(outside, root+"/folderlink"), os.Symlink(outside+"/file", root+"/link"), unix.Mkfifo(root+"/fifo", 0o644))
	return root, outside
}

func TestWriteFilesMakesFoldersAndReplacesWhatIsNoFolder(t *testing.T) {
	root, outside := obstacles(t)
	files := blobs("a/b/c", "1", "folder/file", "2", "link", "3", "fifo", "4")
	if m := writeFiles(root, files, nil); m != nil {
		t.Fatalf("got %+v", m)
	}
	for pair := range slices.Chunk(files, 2) {
		if got := readFile(root, string(pair[0]), 1); string(got.Blob(0)) != string(pair[1]) {
			t.Errorf("%s gave %+v", pair[0], got)
		}
	}
	wantContent(t, outside+"/file", "outside")
	if got := namesIn(t, root); !slices.Equal(got, []string{"a", "fifo", "folder", "folderlink", "link"}) {
		t.Errorf("the directory has %q", got)
	}
}

func TestWriteFilesWritesNothingIfOnePathIsBlocked(t *testing.T) {
	for _, blocked := range []string{"folder", "folder/file/x", "folderlink/file", "folder/../x", "readonly/x"} {
		t.Run(blocked, func(t *testing.T) {
			root, outside := obstacles(t)
			must(t, os.Mkdir(root+"/readonly", 0o555))
			before := namesIn(t, root)
			wantProblem(t, writeFiles(root, blobs("new/a", "1", "folder/file", "2", blocked, "3"), nil), protocol.InTheWay)
			if got := namesIn(t, root); !slices.Equal(got, before) {
				t.Errorf("the directory has %q", got)
			}
			wantContent(t, root+"/folder/file", "old")
			wantContent(t, outside+"/file", "outside")
		})
	}
}

func TestWriteFilesRefusesToOverfillAnUnsizedMount(t *testing.T) {
	root := t.TempDir()
	files := blobs("a", strings.Repeat("x", 64<<10))
	wantProblem(t, writeFiles(root, files, unsizedMounts{{Dir: root}}), protocol.DiskFull)
	if got := namesIn(t, root); len(got) > 0 {
		t.Errorf("the directory has %q", got)
	}
}

func TestReadFileReadsOnlyARegularFileWithinTheLimit(t *testing.T) {
	root, _ := obstacles(t)
	for _, name := range []string{"missing", "missing/file", "folder", "fifo", "link", "folderlink/file", "folder/../folder/file"} {
		t.Run(name, func(t *testing.T) { wantProblem(t, readFile(root, name, 1<<20), protocol.NotFound) })
	}
	if m := readFile(root, "folder/file", 3); string(m.Blob(0)) != "old" {
		t.Errorf("a file at the limit gave %+v", m)
	}
	if m := readFile(root, "folder/file", 2); m.Problem != protocol.TooLarge || m.Size != 3 || len(m.Blobs) > 0 {
		t.Errorf("a file past the limit gave %+v", m)
	}
}

func TestListFilesHasOnlyRegularFiles(t *testing.T) {
	root, _ := obstacles(t)
	put(t, root+"/a b", "")
	put(t, root+strings.Repeat("/d", maxListDepth+2)+"/too-deep", "")
	if got := string(listFiles(root).Blob(0)); got != "0 a b\x003 folder/file\x00" {
		t.Errorf("got %q", got)
	}
}
