//go:build linux

package supervisor

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// This file reads, lists and writes the work directory. Guest code controls what is in it, so no
// function here follows a link or waits on a FIFO.

const (
	openDir      = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	maxListBytes = 6 << 20
	maxListDepth = 128
)

// openParent opens the folder that holds name, one path element at a time, following no link. If create
// is set, it makes the folders that are missing.
//
// Even with an error it returns the last folder that it could open, which the caller must close.
func openParent(root, name string, create bool) (int, error) {
	dir, err := unix.Open(root, openDir, 0)
	parts := strings.Split(name, "/")
	for i := 0; err == nil && i < len(parts)-1; i++ {
		if parts[i] == ".." {
			return dir, unix.EINVAL
		}
		if create {
			_ = unix.Mkdirat(dir, parts[i], 0o755) // If the folder is still missing, opening it fails.
		}
		var next int
		if next, err = openFolder(dir, parts[i]); err == nil {
			_ = unix.Close(dir)
			dir = next
		}
	}
	return dir, err
}

// openFolder opens a folder that is not a link. Some releases of gVisor ignore O_NOFOLLOW when
// O_DIRECTORY is set, so it also checks that what it opened is the entry itself.
func openFolder(parent int, name string) (int, error) {
	var named, opened unix.Stat_t
	if err := unix.Fstatat(parent, name, &named, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return -1, err
	}
	fd, err := unix.Openat(parent, name, openDir, 0)
	isFolder := named.Mode&unix.S_IFMT == unix.S_IFDIR
	openedAnother := err == nil && (unix.Fstat(fd, &opened) != nil || opened.Dev != named.Dev || opened.Ino != named.Ino)
	if !isFolder || openedAnother {
		_ = unix.Close(fd)
		return -1, unix.ENOTDIR
	}
	return fd, err
}

func refusal(problem protocol.Problem, detail string) *protocol.Message {
	return &protocol.Message{Kind: protocol.Refused, Problem: problem, Detail: detail}
}

// readFile answers with the content of a regular file of at most limit bytes. Anything else is refused.
func readFile(root, name string, limit int64) *protocol.Message {
	dir, err := openParent(root, name, false)
	defer unix.Close(dir)
	fd := -1
	if err == nil {
		fd, err = unix.Openat(dir, path.Base(name), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return refusal(protocol.NotFound, name)
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return refusal(protocol.NotFound, name)
	}
	if info.Size() > limit {
		return &protocol.Message{
			Kind:    protocol.Refused,
			Problem: protocol.TooLarge,
			Detail:  name,
			Size:    info.Size(),
		}
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return refusal(protocol.NotFound, name)
	}
	return &protocol.Message{Kind: protocol.Done, Blobs: [][]byte{content}}
}

// listFiles answers a [protocol.List]. It skips folders that are too deep or cannot be read.
func listFiles(root string) *protocol.Message {
	var list []byte
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && strings.Count(name, "/") > maxListDepth {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			list = fmt.Appendf(list, "%d %s\x00", info.Size(), name)
		}
		if len(list) > maxListBytes {
			return fs.ErrInvalid
		}
		return nil
	})
	if err != nil {
		return refusal(protocol.TooLarge, "")
	}
	return &protocol.Message{Kind: protocol.Done, Blobs: [][]byte{list}}
}

// writeFiles writes a call's files, given as alternating paths and contents, and puts them in place with
// those that are ready. It returns nil or a refusal.
//
// Each file is first written under a temporary name, so a refusal leaves the directory as it was,
// unless its problem is Failed. The files are then renamed into place, which replaces a link or a FIFO
// and does not write through it.
func writeFiles(root string, files [][]byte, unsized unsizedMounts, ready ...stagedFile) *protocol.Message {
	staged := slices.Clone(ready)
	for i := 0; i+1 < len(files); i += 2 {
		file := newStagedFile(root, string(files[i]))
		if !canReplace(root, file.name) {
			return refusal(protocol.InTheWay, file.name)
		}
		defer os.Remove(file.temporary)
		err := os.WriteFile(file.temporary, files[i+1], 0o644)
		if refused := writeRefusal(file.name, err, unsized); refused != nil {
			return refused
		}
		staged = append(staged, file)
	}
	for _, file := range staged {
		dir, err := openParent(root, file.name, true)
		if err == nil {
			err = unix.Renameat(unix.AT_FDCWD, file.temporary, dir, path.Base(file.name))
		}
		_ = unix.Close(dir)
		if err != nil {
			return refusal(protocol.Failed, "moving a file into place: "+err.Error())
		}
	}
	return nil
}

// A stagedFile is written under a temporary path, and is to be renamed.
type stagedFile struct{ name, temporary string }

func newStagedFile(root, name string) stagedFile {
	return stagedFile{name: name, temporary: root + "/.plimsoll-" + rand.Text()}
}

// writeRefusal returns the refusal for a write that ended with err, or nil if all is well.
func writeRefusal(name string, err error, unsized unsizedMounts) *protocol.Message {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EFBIG) || len(unsized.overfull()) > 0 {
		return refusal(protocol.DiskFull, name)
	}
	if err != nil {
		return refusal(protocol.InTheWay, name)
	}
	return nil
}

// removeFiles removes regular files, and returns nil or a refusal. It checks them all before it removes any.
func removeFiles(root string, names [][]byte) *protocol.Message {
	at := cursor{root: root}
	defer at.close()
	for _, name := range names {
		var stat unix.Stat_t
		dir, err := at.parent(string(name))
		if err == nil {
			err = unix.Fstatat(dir, path.Base(string(name)), &stat, unix.AT_SYMLINK_NOFOLLOW)
		}
		if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
			return refusal(protocol.NotFound, string(name))
		}
		if !canReplace(root, string(name)) {
			return refusal(protocol.Locked, string(name))
		}
	}
	for _, name := range names {
		dir, err := at.parent(string(name))
		if err == nil {
			err = unix.Unlinkat(dir, path.Base(string(name)), 0)
		}
		if err != nil {
			return refusal(protocol.Failed, "removing a file: "+err.Error())
		}
	}
	return nil
}

// canReplace reports whether a file could be renamed to name, once any missing folders were made.
func canReplace(root, name string) bool {
	dir, err := openParent(root, name, false)
	defer unix.Close(dir)
	parentMissing := errors.Is(err, unix.ENOENT)
	if err != nil && !parentMissing {
		return false
	}
	const writeAndEnter = 0o300
	var stat unix.Stat_t
	if unix.Fstat(dir, &stat) != nil || stat.Mode&writeAndEnter != writeAndEnter {
		return false
	}
	if parentMissing {
		return true
	}
	exists := unix.Fstatat(dir, path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW) == nil
	return !exists || stat.Mode&unix.S_IFMT != unix.S_IFDIR
}
