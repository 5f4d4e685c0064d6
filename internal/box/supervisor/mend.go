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

// A mending is one pass that undoes what does not fit. It spares what the host has saved already.
type mending struct {
	*tree
	dir *os.Root
	// problem and first are those of the first entry that was mended, and count counts them all.
	problem protocol.Problem
	first   string
	count   int
	err     error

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
			m.note(protocol.TooLong, name, m.dir.RemoveAll(name))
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

// trimEntries removes new entries, the last listed first, until there are few enough. So a folder is empty by
// the time that it goes. An entry that was only renamed counts as new just if that is not enough.
func (m *mending) trimEntries() {
	saved := map[uint64]bool{}
	for _, n := range m.nodes {
		saved[n.inode] = true
	}
	for _, spareRenamed := range []bool{true, false} {
		for i := len(m.entries) - 1; i >= 0 && len(m.entries) > protocol.MaxEntries; i-- {
			entry := m.entries[i]
			spared := m.nodes[entry.name] != nil || (spareRenamed && saved[entry.stat().Ino])
			if !spared && m.dir.Remove(entry.name) == nil {
				m.note(protocol.TooMany, entry.name, nil)
				m.entries = slices.Delete(m.entries, i, i+1)
			}
		}
	}
}

// trimBytes undoes the growth of files until the directory fits. Only holes and hard links can take it past
// what its mount holds, so the files with most of those go first.
func (m *mending) trimBytes() {
	var total int64
	for _, entry := range m.entries {
		total += m.charge(kinds[entry.stat().Mode&syscall.S_IFMT], entry.info.Size())
	}
	slices.SortStableFunc(m.entries, func(a, b listedEntry) int { return cmp.Compare(b.unbacked(), a.unbacked()) })
	for _, entry := range m.entries {
		if total <= m.diskBytes {
			return
		}
		old := m.nodes[entry.name]
		isOld := old != nil && old.kind == savedfile.Regular && old.inode == entry.stat().Ino
		switch {
		case !entry.info.Mode().IsRegular(), isOld && entry.info.Size() <= old.size:
			continue
		case isOld:
			m.note(protocol.DiskFull, entry.name, m.truncate(entry, old.size))
			total += m.charge(savedfile.Regular, old.size)
		default:
			m.note(protocol.DiskFull, entry.name, m.dir.Remove(entry.name))
		}
		total -= m.charge(savedfile.Regular, entry.info.Size())
	}
}

// unbacked is how many of a file's bytes take no room of their own.
func (e listedEntry) unbacked() int64 {
	const blockBytes = 512
	if e.stat().Nlink > 1 {
		return e.info.Size()
	}
	return max(e.info.Size()-e.stat().Blocks*blockBytes, 0)
}

func (m *mending) truncate(entry listedEntry, size int64) error {
	_ = m.dir.Chmod(entry.name, entry.info.Mode()|0o200) // If this fails, so does the opening.
	file, err := m.dir.OpenFile(entry.name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Chmod(entry.info.Mode()), file.Close())
}
