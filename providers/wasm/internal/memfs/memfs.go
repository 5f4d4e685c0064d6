// Package memfs is a sandbox's file system. It lives in memory, has a size limit, and can roll back to
// its last commit. It has only regular files and folders. Every path that it is given must be absolute
// and clean.
package memfs

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// WorkAlias is another name for Work, which [Resolve] replaces.
const (
	mount     = "/mnt"
	WorkAlias = mount + "/data"
)

// Resolve returns a clean, absolute path with WorkAlias replaced.
func Resolve(name string) string {
	if strings.HasPrefix(name+"/", WorkAlias+"/") {
		return Work + name[len(WorkAlias):]
	}
	return name
}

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
	// entryBytes is what an entry counts for against the limit, on top of its path and its data.
	entryBytes = 128
)

// An Errno is the POSIX name of a failure.
type Errno string

func (e Errno) Error() string { return string(e) }

// The errors that an FS returns. They are never wrapped.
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
	Size     int
	Modified time.Time
	// Stored is set for a file whose content is in the store, as these chunks.
	Stored *chunk.List

	// pieces are the content, if that is in memory.
	pieces [][]byte
}

// fixedDir is the entry of "/", Work, Temp and the parent of WorkAlias, which always exist and cannot be changed.
var fixedDir = &Entry{Dir: true, Modified: time.Unix(0, 0)}

// An FS is one file system. It is not safe for concurrent use. The zero FS is empty and has no room.
type FS struct {
	// Limit bounds Size.
	Limit int64

	// dirs has the entries of each folder that has any.
	dirs    map[string]map[string]*Entry
	size    int64
	entries int
	// removals counts the entries that were removed since the maps were last rebuilt.
	removals int
	// undo has the entry that each changed path had at the last commit, or nil if it had none.
	undo map[string]*Entry
	// held is the memory that the entries take, and undoHeld that of those in undo.
	held, undoHeld int64
}

// Size is the bytes in use.
func (f *FS) Size() int64 { return f.size }

func chargedBytes(name string, e *Entry) int64 {
	if e == nil {
		return 0
	}
	return int64(entryBytes + len(name) + e.Size)
}

func (f *FS) get(name string) *Entry {
	if name == "/" || name == Work || name == Temp || name == mount {
		return fixedDir
	}
	return f.dirs[path.Dir(name)][path.Base(name)]
}

// put sets the entry at a path, or removes it if e is nil. Every change goes through here, which
// keeps the undo log and the counts true. It checks nothing.
func (f *FS) put(name string, e *Entry) {
	dir, base := path.Dir(name), path.Base(name)
	old := f.get(name)
	if f.dirs == nil {
		f.dirs = map[string]map[string]*Entry{}
		f.undo = map[string]*Entry{}
	}
	first, touched := f.undo[name]
	if !touched {
		f.undo[name] = old
		f.undoHeld += heldBytes(name, old)
	} else if first == e {
		delete(f.undo, name) // The path is back as it was.
		f.undoHeld -= heldBytes(name, first)
	}
	f.held += heldBytes(name, e) - heldBytes(name, old)
	f.size += chargedBytes(name, e) - chargedBytes(name, old)
	if old != nil {
		f.entries--
	}
	if e == nil {
		delete(f.dirs[dir], base)
		if len(f.dirs[dir]) == 0 {
			delete(f.dirs, dir)
		}
		f.removals++
		if f.removals > f.entries+64 {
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

// compact rebuilds the maps. A Go map never shrinks, so guest code could otherwise hold memory that
// the limit does not count, by making files and removing them.
func (f *FS) compact() {
	dirs := map[string]map[string]*Entry{}
	for dir, entries := range f.dirs {
		dirs[dir] = maps.Collect(maps.All(entries))
	}
	f.dirs = dirs
	f.undo = maps.Collect(maps.All(f.undo))
	f.removals = 0
}

// Changed returns the paths that may have changed since the last commit.
func (f *FS) Changed() iter.Seq[string] { return maps.Keys(f.undo) }

// Commit makes the changes so far permanent.
func (f *FS) Commit() {
	if len(f.undo) > 0 {
		f.undo = map[string]*Entry{}
	}
	f.undoHeld = 0
}

// Rollback undoes the changes since the last commit.
func (f *FS) Rollback() {
	for name, e := range maps.Clone(f.undo) {
		f.put(name, e)
	}
}

// Stat returns the entry at a path.
func (f *FS) Stat(name string) (*Entry, error) {
	if len(name) > maxPath || len(path.Base(name)) > maxName {
		return nil, TooLong
	}
	if e := f.get(name); e != nil {
		return e, nil
	}
	parent, err := f.Stat(path.Dir(name))
	if err != nil {
		return nil, err
	}
	if !parent.Dir {
		return nil, NotDir
	}
	return nil, NotFound
}

// List returns the names in a folder, sorted.
func (f *FS) List(name string) ([]string, error) {
	e, err := f.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !e.Dir:
		return nil, NotDir
	case name == "/":
		return []string{Temp[1:], Work[1:]}, nil
	case name == mount:
		return []string{path.Base(WorkAlias)}, nil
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

// checkTarget checks that an entry may be made or replaced at a path. It returns what is there
// now, or nil.
func (f *FS) checkTarget(name string) (*Entry, error) {
	old, err := f.Stat(name)
	if err != nil && (err != NotFound || f.get(path.Dir(name)) == nil) { //nolint:errorlint // An Errno is never wrapped.
		return nil, err
	}
	if old == nil && (path.Dir(name) == "/" || path.Dir(name) == mount) {
		return nil, ReadOnly
	}
	if old == nil && f.entries >= maxEntries {
		return nil, NoSpace
	}
	return old, nil
}

// Mkdir makes one folder.
func (f *FS) Mkdir(name string, now time.Time) error {
	e := &Entry{Dir: true, Modified: now}
	old, err := f.checkTarget(name)
	switch {
	case err != nil:
		return err
	case old != nil:
		return Exists
	case f.size+chargedBytes(name, e) > f.Limit:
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
	e, err := f.Stat(name)
	switch {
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
	old, err := f.checkTarget(to)
	switch {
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
	// Paths count against the limits, so a longer name for a folder must be checked for all that is in it.
	moved := map[string]*Entry{from: e}
	longest := from
	f.Walk(from, func(name string, e *Entry) {
		moved[name] = e
		if len(name) > len(longest) {
			longest = name
		}
	})
	growth := len(to) - len(from)
	if len(longest)+growth > maxPath {
		return TooLong
	}
	if f.size+int64(growth*len(moved)) > f.Limit {
		return NoSpace
	}
	for name, e := range moved {
		f.put(name, nil)
		f.put(to+name[len(from):], e)
	}
	return nil
}
