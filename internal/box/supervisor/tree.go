//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// This file finds what a call changed in a session's work directory. A scan compares the directory with
// what the host was last told, and reads only the entries that the [watcher] cannot rule out.

// A tree is the work directory as the host last heard of it. Its methods run as the guest.
type tree struct {
	root      string
	diskBytes int64
	watcher   *watcher
	seed      maphash.Seed
	// chunked is set if the host takes large files as chunks.
	chunked bool
	// nodes is by path, with the directory itself as ".".
	nodes map[string]*node
}

// A node is one file, folder or link of a tree.
type node struct {
	metadata
	inode uint64
	// watch is the entry's inotify watch, and is negative if it could not get one.
	watch int
	// sum is a hash of a file's content or a link's target.
	sum uint64
	// stored are the chunks that the host has of a file, and memo speeds up cutting it again.
	stored []chunk.Ref
	memo   chunk.Memo
	// database is set for a file that starts as a database's does.
	database bool
	// names is what a folder holds.
	names []string
}

// metadata is what is saved of an entry, other than its content.
type metadata struct {
	kind     savedfile.Kind
	mode     uint32
	modified int64 // In microseconds.
	size     int64
}

var kinds = map[uint32]savedfile.Kind{
	unix.S_IFREG: savedfile.Regular,
	unix.S_IFDIR: savedfile.Folder,
	unix.S_IFLNK: savedfile.Link,
}

func newTree(root string, diskBytes int64) *tree {
	return &tree{
		root:      root,
		diskBytes: wholePages(diskBytes),
		watcher:   newWatcher(root),
		seed:      maphash.MakeSeed(),
	}
}

func wholePages(bytes int64) int64 {
	page := int64(os.Getpagesize())
	return (bytes + page - 1) / page * page
}

// A scan is one pass over the directory. It makes system calls only for entries that may have changed.
type scan struct {
	*tree
	at    cursor
	found map[string]*node
	// toRead has the paths that may have changed.
	toRead []string
	// locked has the paths whose modes the scan had to change in order to read them.
	locked []string
	// modes has the original modes of the locked paths. It is by inode, since a hard link may lead to the
	// same file.
	modes map[uint64]uint32
	bytes int64
	// unwatched is set if some entry could not get a watch.
	unwatched bool
	// atHost has the chunks that need not be sent. It is made when it is first needed.
	atHost map[chunk.Ref]bool
}

// learn makes the first scan, which sends nothing. stored has the chunks that the host has of each file.
func (t *tree) learn(stored map[string][]chunk.Ref) error {
	s := t.newScan()
	defer s.finish()
	if err := s.visit(".", false); err != nil {
		return err
	}
	for _, name := range s.toRead {
		if err := s.fingerprint(name, s.found[name]); err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		s.found[name].stored = stored[name]
	}
	t.nodes = s.found
	return nil
}

// scan sends the changes since the last one. It checks the bounds before it sends any.
func (t *tree) scan(to *receiver) error {
	s := t.newScan()
	defer s.finish()
	if err := s.visit(".", false); err != nil {
		return err
	}
	for name := range t.nodes {
		if s.found[name] == nil {
			if err := to.batch.Add(name, nil); err != nil {
				return err
			}
		}
	}
	for _, name := range s.toRead {
		if err := s.report(name, to); err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
	}
	t.nodes = s.found
	return to.batch.Flush()
}

func (t *tree) newScan() *scan {
	return &scan{
		tree:  t,
		at:    cursor{root: t.root},
		modes: map[uint64]uint32{},
		found: make(map[string]*node, len(t.nodes)),
	}
}

// finish restores the modes that the scan changed, and has the watcher forget the events that the scan
// caused.
func (s *scan) finish() {
	s.at.close()
	caused := uint32(unix.IN_OPEN)
	for _, name := range slices.Backward(s.locked) {
		_ = unix.Chmod(s.root+"/"+name, s.found[name].mode)
		caused |= unix.IN_ATTRIB
	}
	s.watcher.scanned(caused, s.unwatched)
}

// visit adds an entry, and all beneath it, to s.found. listed means that its folder has just been read
// again, so the name may now belong to another inode.
func (s *scan) visit(name string, listed bool) error {
	n := s.nodes[name]
	stale := n == nil || (n.kind != savedfile.Link && s.watcher.stale(n))
	if stale || listed {
		now, err := s.stat(name)
		if now == nil {
			return err
		}
		stale = stale || now.inode != n.inode || now.metadata != n.metadata
		if stale {
			n = now
		}
	}
	s.found[name] = n
	if err := s.count(name, n); err != nil {
		return err
	}
	// The supervisor has no capability to ignore a mode, but it runs here as the owner, who can change it.
	need := rightsToRead(n.kind)
	if n.mode&need != need && (stale || n.kind == savedfile.Folder) {
		_ = unix.Chmod(s.root+"/"+name, n.mode|need) // If this fails, so does the reading.
		s.locked = append(s.locked, name)
		s.modes[n.inode] = n.mode
	}
	if stale {
		if err := s.refresh(name, n); err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
	}
	for _, child := range n.names {
		if err := s.visit(path.Join(name, child), stale); err != nil {
			return err
		}
	}
	return nil
}

func rightsToRead(kind savedfile.Kind) uint32 {
	if kind == savedfile.Folder {
		return 0o500
	}
	return 0o400
}

// stat returns a new node for an entry. It returns nil for a FIFO, a socket, or an entry that has just
// gone.
func (s *scan) stat(name string) (*node, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path.Join(s.root, name), &stat); err != nil && !errors.Is(err, unix.ENOENT) {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	kind := kinds[stat.Mode&unix.S_IFMT]
	if kind == 0 {
		return nil, nil //nolint:nilnil // Neither is a failure.
	}
	if mode, locked := s.modes[stat.Ino]; locked {
		stat.Mode = mode
	}
	if kind == savedfile.Folder {
		stat.Size = 0
	}
	return &node{
		inode: stat.Ino,
		metadata: metadata{
			kind:     kind,
			mode:     stat.Mode & 0o7777,
			modified: time.Unix(stat.Mtim.Unix()).UnixMicro(),
			size:     stat.Size,
		},
	}, nil
}

// charge returns what a restored copy of an entry would take. In such a copy no file is sparse or hard-linked.
func (t *tree) charge(kind savedfile.Kind, size int64) int64 {
	const shortLink = 128 // A tmpfs keeps a shorter target in the inode.
	if kind == savedfile.Folder || (kind == savedfile.Link && size < shortLink) {
		return 0
	}
	return wholePages(min(size, t.diskBytes+1))
}

// count checks the directory's limits.
func (s *scan) count(name string, n *node) error {
	s.bytes += s.charge(n.kind, n.size)
	switch {
	case len(name) > protocol.MaxPath:
		return limitError{protocol.TooLong, name}
	case len(s.found) > 1+protocol.MaxEntries:
		return limitError{problem: protocol.TooMany}
	case s.bytes > s.diskBytes:
		return limitError{problem: protocol.DiskFull}
	}
	return nil
}

// refresh marks an entry to be read, and lists it if it is a folder. It sets the watch first, so that
// no change falls between the reading and the watching.
func (s *scan) refresh(name string, n *node) error {
	if name != "." {
		s.toRead = append(s.toRead, name)
	}
	if n.kind == savedfile.Link {
		return nil // Its folder's watch sees all that can happen to it.
	}
	events := uint32(fileEvents)
	if n.kind == savedfile.Folder {
		events = folderEvents
	}
	n.watch = s.watcher.watch(name, events)
	s.unwatched = s.unwatched || n.watch < 0
	if n.kind != savedfile.Folder {
		return nil
	}
	// The parent of any name in the folder is the folder itself.
	fd, err := openParent(s.root, path.Join(name, "any"), false)
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	if err == nil {
		n.names, err = folder.Readdirnames(-1)
	}
	return err
}
