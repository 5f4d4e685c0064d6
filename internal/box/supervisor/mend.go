//go:build linux

package supervisor

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// This file brings a work directory back within the limits that the kernel does not enforce for us. On wasm
// the write itself would have failed. Here it is undone afterwards, which costs far less than losing the box.

// mendAndScan is [tree.scan] for a directory that a call may have taken past its limits. It returns Done or
// Refused, with any problem.
func (t *tree) mendAndScan(to *receiver) *protocol.Message {
	m := &mending{tree: t}
	if info, err := os.Lstat(t.root); err == nil && info.Mode()&ownerRights != ownerRights {
		m.note(protocol.Locked, ".", os.Chmod(t.root, info.Mode()|ownerRights))
	}
	err := t.scan(to)
	if _, pastLimit := errors.AsType[limitError](err); pastLimit && m.trim() == nil {
		t.watcher.rescanAll = true // The failed scan has used up the events.
		err = t.scan(to)
	}
	reply := replyFor(err)
	if err == nil {
		reply.Problem = m.problem
		reply.Detail = m.first
		reply.Mended = m.count
	}
	return reply
}

const ownerRights = 0o700

// A mending is one pass that undoes what does not fit. It never removes the last name of a file that the host
// has saved. If only that would help, it fails, and so the call is lost and the saved files stay.
type mending struct {
	*tree
	dir *os.Root
	// problem and first are those of the first entry that was mended, and count counts them all.
	problem protocol.Problem
	first   string
	count   int
	err     error

	// saved has the regular files that the host has, by inode.
	saved   map[uint64]*node
	entries []listedEntry
	// locked has the modes of the folders that had to be unlocked, in the order that they were found.
	locked []listedEntry
}

type listedEntry struct {
	name string
	info fs.FileInfo
}

func (e listedEntry) stat() *syscall.Stat_t { return e.info.Sys().(*syscall.Stat_t) }

func (m *mending) note(problem protocol.Problem, name string, err error) {
	if m.count == 0 || m.problem == protocol.Locked {
		m.problem = problem
		m.first = name
		m.count = 0
	}
	m.count++
	m.err = cmp.Or(m.err, err)
}

func (m *mending) trim() (err error) {
	m.dir, err = os.OpenRoot(m.root)
	if err != nil {
		return err
	}
	defer m.dir.Close()
	m.saved = map[uint64]*node{}
	for _, n := range m.nodes {
		if n.kind == savedfile.Regular {
			m.saved[n.inode] = n
		}
	}
	m.list(".")
	m.trimEntries()
	m.trimBytes()
	for _, folder := range slices.Backward(m.locked) {
		_ = m.dir.Chmod(folder.name, folder.info.Mode()) // It may have been removed.
	}
	return m.err
}

// list adds all that is beneath a folder to m.entries, each folder before its content. It removes what has
// too long a path.
func (m *mending) list(folder string) {
	children, err := fs.ReadDir(m.dir.FS(), folder)
	m.err = cmp.Or(m.err, err)
	for _, child := range children {
		name := path.Join(folder, child.Name())
		if len(name) > protocol.MaxPath {
			m.note(protocol.TooLong, name, m.removeAll(name))
			continue
		}
		info, err := child.Info()
		if err != nil || kinds[info.Sys().(*syscall.Stat_t).Mode&syscall.S_IFMT] == 0 {
			continue
		}
		entry := listedEntry{name, info}
		m.entries = append(m.entries, entry)
		if !info.IsDir() {
			continue
		}
		if info.Mode()&ownerRights != ownerRights {
			m.locked = append(m.locked, entry)
			_ = m.dir.Chmod(name, info.Mode()|ownerRights) // If this fails, so does the listing.
		}
		m.list(name)
	}
}

var errSaved = errors.New("the file has been saved")

// remove removes one entry, unless it is the last name of a saved file.
func (m *mending) remove(name string) error {
	info, err := m.dir.Lstat(name)
	if err != nil {
		return err
	}
	stat := listedEntry{name, info}.stat()
	if info.Mode().IsRegular() && m.saved[stat.Ino] != nil && stat.Nlink == 1 {
		return errSaved
	}
	return m.dir.Remove(name)
}

func (m *mending) removeAll(name string) error {
	if info, err := m.dir.Lstat(name); err == nil && info.IsDir() {
		_ = m.dir.Chmod(name, ownerRights) // If either of these fails, so does removing the folder.
		children, _ := fs.ReadDir(m.dir.FS(), name)
		for _, child := range children {
			if err := m.removeAll(path.Join(name, child.Name())); err != nil {
				return err
			}
		}
	}
	return m.remove(name)
}

// trimEntries removes entries with new names, the last listed first, until there are few enough. So a folder
// is empty by the time that it goes.
func (m *mending) trimEntries() {
	for i := len(m.entries) - 1; i >= 0 && len(m.entries) > protocol.MaxEntries; i-- {
		name := m.entries[i].name
		if m.nodes[name] == nil && m.remove(name) == nil {
			m.note(protocol.TooMany, name, nil)
			m.entries = slices.Delete(m.entries, i, i+1)
		}
	}
}

// trimBytes undoes the growth of files until the directory fits. Only holes and hard links can take it past
// what its mount holds, so the files with most of those go first. gVisor does not show holes, so after those
// go the largest.
func (m *mending) trimBytes() {
	var total int64
	for _, entry := range m.entries {
		total += m.charge(kinds[entry.stat().Mode&syscall.S_IFMT], entry.info.Size())
	}
	slices.SortStableFunc(m.entries, func(a, b listedEntry) int {
		return cmp.Or(cmp.Compare(b.unbacked(), a.unbacked()), cmp.Compare(b.info.Size(), a.info.Size()))
	})
	for _, entry := range m.entries {
		if total <= m.diskBytes {
			return
		}
		if entry.info.Mode().IsRegular() {
			total -= m.undoGrowth(entry)
		}
	}
}

// undoGrowth removes a file or a name that is new, or cuts a saved file back. It returns the bytes that it freed.
func (m *mending) undoGrowth(entry listedEntry) int64 {
	charged := m.charge(savedfile.Regular, entry.info.Size())
	old := m.saved[entry.stat().Ino]
	hasItsSavedName := old != nil && m.nodes[entry.name] != nil && m.nodes[entry.name].inode == old.inode
	if !hasItsSavedName {
		if err := m.remove(entry.name); !errors.Is(err, errSaved) {
			m.note(protocol.DiskFull, entry.name, err)
			return charged
		}
	}
	if entry.info.Size() <= old.size {
		return 0
	}
	m.note(protocol.DiskFull, entry.name, m.truncate(entry, old.size))
	return charged - m.charge(savedfile.Regular, old.size)
}

// unbacked is how many of a file's bytes take no room of their own. Less than a page does not count.
func (e listedEntry) unbacked() int64 {
	const blockBytes = 512
	if e.stat().Nlink > 1 {
		return e.info.Size()
	}
	return max(e.info.Size()-e.stat().Blocks*blockBytes-int64(os.Getpagesize()), 0)
}

func (m *mending) truncate(entry listedEntry, size int64) error {
	_ = m.dir.Chmod(entry.name, entry.info.Mode()|0o200) // If this fails, so does the opening.
	file, err := m.dir.OpenFile(entry.name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Chmod(entry.info.Mode()), file.Close())
}
