// Package memfs is a sandbox's file system, in memory, with a size limit and an undo.
// It has only regular files and folders. Paths are absolute and clean.
package memfs

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// The two folders that can be written to.
const (
	Work = "/work"
	Temp = "/tmp"
)

const (
	// maxEntries bounds the time that listing or moving a folder takes.
	maxEntries = 20_000
	maxPath    = 1100
	maxName    = 255
	// entryBytes is what an entry counts for, beyond its path and its data.
	entryBytes = 128
)

// An Errno is the POSIX name of a failure.
type Errno string

func (e Errno) Error() string { return string(e) }

// The failures.
const (
	NotFound Errno = "ENOENT"
	Exists   Errno = "EEXIST"
	IsDir    Errno = "EISDIR"
	NotDir   Errno = "ENOTDIR"
	NotEmpty Errno = "ENOTEMPTY"
	NoSpace  Errno = "ENOSPC"
	ReadOnly Errno = "EROFS"
	TooLong  Errno = "ENAMETOOLONG"
	Invalid  Errno = "EINVAL"
)

// An Entry is a file or a folder. It never changes, so it can be shared.
type Entry struct {
	Dir      bool
	Data     []byte
	Modified time.Time
}

var fixedDir = &Entry{Dir: true, Modified: time.Unix(0, 0)}

// An FS is not safe for concurrent use. The zero FS is empty and has no room.
type FS struct {
	// Limit bounds Size.
	Limit int64

	// dirs has the entries of each folder that has any.
	dirs     map[string]map[string]*Entry
	size     int64
	entries  int
	removals int
	// undo has what each changed path was at the last commit, or nil.
	undo map[string]*Entry
}

// Size is the bytes in use.
func (f *FS) Size() int64 { return f.size }

func weight(name string, e *Entry) int64 {
	if e == nil {
		return 0
	}
	return int64(entryBytes + len(name) + len(e.Data))
}

func (f *FS) get(name string) *Entry {
	if name == "/" || name == Work || name == Temp {
		return fixedDir
	}
	return f.dirs[path.Dir(name)][path.Base(name)]
}

func (f *FS) put(name string, e *Entry) {
	dir, base, old := path.Dir(name), path.Base(name), f.get(name)
	if f.dirs == nil {
		f.dirs, f.undo = map[string]map[string]*Entry{}, map[string]*Entry{}
	}
	if first, touched := f.undo[name]; !touched {
		f.undo[name] = old
	} else if first == e {
		delete(f.undo, name)
	}
	f.size += weight(name, e) - weight(name, old)
	if old != nil {
		f.entries--
	}
	if e == nil {
		if delete(f.dirs[dir], base); len(f.dirs[dir]) == 0 {
			delete(f.dirs, dir)
		}
		if f.removals++; f.removals > f.entries+64 {
			f.compact()
		}
		return
	}
	if f.dirs[dir] == nil {
		f.dirs[dir] = map[string]*Entry{}
	}
	f.dirs[dir][base] = e
	f.entries++
}

// compact rebuilds the maps, since one never gives back the room of what it once held.
func (f *FS) compact() {
	dirs := map[string]map[string]*Entry{}
	for dir, entries := range f.dirs {
		dirs[dir] = maps.Collect(maps.All(entries))
	}
	f.dirs, f.undo, f.removals = dirs, maps.Collect(maps.All(f.undo)), 0
}

// Changed returns the paths that may have changed since the last commit.
func (f *FS) Changed() iter.Seq[string] { return maps.Keys(f.undo) }

// Commit makes the changes so far permanent.
func (f *FS) Commit() {
	if len(f.undo) > 0 {
		f.undo = map[string]*Entry{}
	}
}

// Rollback undoes the changes since the last commit.
func (f *FS) Rollback() {
	for name, e := range maps.Clone(f.undo) {
		f.put(name, e)
	}
}

// Stat returns an entry.
func (f *FS) Stat(name string) (*Entry, error) {
	if len(name) > maxPath || len(path.Base(name)) > maxName {
		return nil, TooLong
	}
	if e := f.get(name); e != nil {
		return e, nil
	}
	if parent, err := f.Stat(path.Dir(name)); err == nil && !parent.Dir {
		return nil, NotDir
	} else if err != nil {
		return nil, err
	}
	return nil, NotFound
}

// List returns the names in a folder, sorted.
func (f *FS) List(name string) ([]string, error) {
	switch e, err := f.Stat(name); {
	case err != nil:
		return nil, err
	case !e.Dir:
		return nil, NotDir
	case name == "/":
		return []string{Temp[1:], Work[1:]}, nil
	}
	return slices.Sorted(maps.Keys(f.dirs[name])), nil
}

// Walk visits everything below a folder, each folder before what is in it.
func (f *FS) Walk(dir string, visit func(name string, e *Entry)) {
	for base, e := range f.dirs[dir] {
		visit(dir+"/"+base, e)
		f.Walk(dir+"/"+base, visit)
	}
}

// slot checks that name may be made or replaced, and returns what is there.
func (f *FS) slot(name string) (*Entry, error) {
	old, err := f.Stat(name)
	if err != nil && (err != NotFound || f.get(path.Dir(name)) == nil) { //nolint:errorlint // An Errno is never wrapped.
		return nil, err
	}
	if old == nil && path.Dir(name) == "/" {
		return nil, ReadOnly
	}
	if old == nil && f.entries >= maxEntries {
		return nil, NoSpace
	}
	return old, nil
}

// Write copies data into a file, or onto its end.
func (f *FS) Write(name string, data []byte, appending bool, now time.Time) error {
	old, err := f.slot(name)
	if err != nil {
		return err
	}
	var kept []byte
	if old != nil && old.Dir {
		return IsDir
	} else if old != nil && appending {
		kept = old.Data
	}
	if f.size-weight(name, old)+weight(name, &Entry{Data: kept})+int64(len(data)) > f.Limit {
		return NoSpace
	}
	// Appending in place is safe: the old entry cannot see beyond its own length.
	f.put(name, &Entry{Data: append(kept, data...), Modified: now})
	return nil
}

// Mkdir makes one folder.
func (f *FS) Mkdir(name string, now time.Time) error {
	e := &Entry{Dir: true, Modified: now}
	switch old, err := f.slot(name); {
	case err != nil:
		return err
	case old != nil:
		return Exists
	case f.size+weight(name, e) > f.Limit:
		return NoSpace
	}
	f.put(name, e)
	return nil
}

// MkdirAll makes a folder and those above it.
func (f *FS) MkdirAll(name string, now time.Time) error {
	if e := f.get(name); e != nil && e.Dir {
		return nil
	}
	if err := f.MkdirAll(path.Dir(name), now); err != nil {
		return err
	}
	return f.Mkdir(name, now)
}

// Remove removes a file or an empty folder.
func (f *FS) Remove(name string) error {
	switch e, err := f.Stat(name); {
	case err != nil:
		return err
	case e == fixedDir:
		return ReadOnly
	case len(f.dirs[name]) > 0:
		return NotEmpty
	}
	f.put(name, nil)
	return nil
}

// Rename moves a file or a folder, over a file or an empty folder if one is there.
func (f *FS) Rename(from, to string) error {
	e, err := f.Stat(from)
	if err != nil || from == to {
		return err
	}
	switch old, err := f.slot(to); {
	case err != nil:
		return err
	case e == fixedDir || old == fixedDir:
		return ReadOnly
	case strings.HasPrefix(to, from+"/"):
		return Invalid
	case old != nil && old.Dir && !e.Dir:
		return IsDir
	case old != nil && !old.Dir && e.Dir:
		return NotDir
	case len(f.dirs[to]) > 0:
		return NotEmpty
	}
	moved, longest := map[string]*Entry{from: e}, from
	f.Walk(from, func(name string, e *Entry) {
		if moved[name] = e; len(name) > len(longest) {
			longest = name
		}
	})
	if growth := len(to) - len(from); len(longest)+growth > maxPath {
		return TooLong
	} else if f.size+int64(growth*len(moved)) > f.Limit {
		return NoSpace
	}
	for name, e := range moved {
		f.put(name, nil)
		f.put(to+name[len(from):], e)
	}
	return nil
}
