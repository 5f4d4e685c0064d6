//go:build linux

package cache

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	erofs "github.com/erofs/go-erofs"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
)

// mountPoints must be in the image, since nothing can be added to it later.
var mountPoints = []string{"/dev", "/proc", "/sys", "/tmp", "/work"}

// writeEROFS converts a tar archive of a root file system. It leaves out devices and pipes, which gVisor would not
// serve from there. Nothing is unpacked, so it needs no root and no name in the archive reaches the host's disk.
func writeEROFS(out io.WriteSeeker, archive io.Reader, scratch string) error {
	// gVisor needs blocks of whole pages.
	image := erofs.Create(out, erofs.WithBuildTime(0, 0), erofs.WithBlockSize(os.Getpagesize()), erofs.WithTempDir(scratch))
	var hardLinks []*tar.Header
	err := eachEntry(archive, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag == tar.TypeLink {
			hardLinks = append(hardLinks, header) // Its target may come later, from a lower layer.
			return nil
		}
		return addEntry(image, header, content)
	})
	for i := 0; i < len(hardLinks) && err == nil; i++ {
		err = addCopy(image, hardLinks[i])
	}
	for _, dir := range mountPoints {
		if _, missing := image.Stat(dir); missing != nil && err == nil {
			err = image.Mkdir(dir, 0o755)
		}
	}
	if _, missing := image.Stat(box.Supervisor); missing != nil && err == nil {
		err = fmt.Errorf("it has no %s: build it from docker/Dockerfile, or FROM an image that was", box.Supervisor)
	}
	return errors.Join(err, image.Close())
}

func addEntry(image *erofs.Writer, header *tar.Header, content io.Reader) (err error) {
	name := path.Join("/", header.Name)
	switch header.Typeflag {
	case tar.TypeDir:
		// A folder is there already if something in it came first.
		if _, missing := image.Stat(name); missing != nil {
			err = image.Mkdir(name, 0o755)
		}
	case tar.TypeSymlink:
		err = image.Symlink(header.Linkname, name)
	case tar.TypeReg, tar.TypeLink:
		err = addFile(image, name, content)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	// Python takes its compiled files for stale unless the sources keep their times.
	return errors.Join(
		image.Chmod(name, header.FileInfo().Mode()),
		image.Chown(name, header.Uid, header.Gid),
		image.Chtimes(name, header.ModTime, header.ModTime),
	)
}

func addFile(image *erofs.Writer, name string, content io.Reader) error {
	file, err := image.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// addCopy stands in for a hard link, which the writer cannot make. In a read-only tree, the two are alike.
func addCopy(image *erofs.Writer, link *tar.Header) error {
	target, err := image.Open(path.Join("/", link.Linkname))
	if err != nil {
		return fmt.Errorf("the hard link %s: %w", link.Name, err)
	}
	defer target.Close()
	return addEntry(image, link, target)
}
