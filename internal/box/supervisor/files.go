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
	"strings"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

const (
	openDir      = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	maxListBytes = 6 << 20
	maxListDepth = 128
)

// openParent opens the folder that holds name, a step at a time and following no link.
// If a folder on the way is missing and create is not set, it returns ENOENT with the last that exists.
func openParent(root, name string, create bool) (int, error) {
	dir, err := unix.Open(root, openDir, 0)
	parts := strings.Split(name, "/")
	for i := 0; err == nil && i < len(parts)-1; i++ {
		if parts[i] == ".." {
			return dir, unix.EINVAL
		}
		if create {
			_ = unix.Mkdirat(dir, parts[i], 0o755) // Opening it tells whether it is there.
		}
		var next int
		if next, err = openFolder(dir, parts[i]); err == nil {
			_ = unix.Close(dir)
			dir = next
		}
	}
	return dir, err
}

// openFolder does not rely on O_NOFOLLOW, which some releases of gVisor ignore beside O_DIRECTORY.
func openFolder(parent int, name string) (int, error) {
	var named, opened unix.Stat_t
	if err := unix.Fstatat(parent, name, &named, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return -1, err
	}
	fd, err := unix.Openat(parent, name, openDir, 0)
	if named.Mode&unix.S_IFMT != unix.S_IFDIR || err == nil && (unix.Fstat(fd, &opened) != nil || opened.Dev != named.Dev || opened.Ino != named.Ino) {
		_ = unix.Close(fd)
		return -1, unix.ENOTDIR
	}
	return fd, err
}

func refusal(problem protocol.Problem, detail string) *protocol.Message {
	return &protocol.Message{Kind: protocol.Refused, Problem: problem, Detail: detail}
}

// readFile reads only a regular file, and does not wait on a FIFO.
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
		return &protocol.Message{Kind: protocol.Refused, Problem: protocol.TooLarge, Detail: name, Size: info.Size()}
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return refusal(protocol.NotFound, name)
	}
	return &protocol.Message{Kind: protocol.Done, Blobs: [][]byte{content}}
}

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

// writeFiles takes paths and contents by turns. It writes all and returns nil, or writes
// none: each is staged, and then moved over whatever link or FIFO has its name.
func writeFiles(root string, files [][]byte, unsized unsizedMounts) *protocol.Message {
	stage := root + "/.plimsoll-" + rand.Text()
	staged := func(i int) string { return fmt.Sprint(stage, "-", i) }
	for i := 0; i+1 < len(files); i += 2 {
		name := string(files[i])
		if !canReplace(root, name) {
			return refusal(protocol.InTheWay, name)
		}
		defer os.Remove(staged(i))
		err := os.WriteFile(staged(i), files[i+1], 0o644)
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EFBIG) || len(unsized.overfull()) > 0 {
			return refusal(protocol.DiskFull, name)
		}
		if err != nil {
			return refusal(protocol.InTheWay, name)
		}
	}
	for i := 0; i+1 < len(files); i += 2 {
		name := string(files[i])
		dir, err := openParent(root, name, true)
		if err == nil {
			err = unix.Renameat(unix.AT_FDCWD, staged(i), dir, path.Base(name))
		}
		if _ = unix.Close(dir); err != nil {
			return refusal(protocol.Failed, "moving a file into place: "+err.Error())
		}
	}
	return nil
}

func canReplace(root, name string) bool {
	dir, err := openParent(root, name, false)
	defer unix.Close(dir)
	var stat unix.Stat_t
	if err != nil && !errors.Is(err, unix.ENOENT) || unix.Fstat(dir, &stat) != nil || stat.Mode&0o300 != 0o300 {
		return false
	}
	return err != nil || unix.Fstatat(dir, path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR
}
