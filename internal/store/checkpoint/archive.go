package checkpoint

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// Archive returns the template as a tar archive under zstd, which is how the store keeps it.
func (t *Template) Archive() ([]byte, error) {
	var archive bytes.Buffer
	compressed, _ := zstd.NewWriter(&archive) // It fails only for a bad option.
	files := tar.NewWriter(compressed)
	// The check comes last, so that it covers what was read.
	err := cmp.Or(files.AddFS(os.DirFS(t.Dir)), files.Close(), compressed.Close(), t.Verify())
	return archive.Bytes(), err
}

// Unarchive writes a template's files to an empty folder.
func Unarchive(archive []byte, dir string) error {
	decompressed, _ := zstd.NewReader(bytes.NewReader(archive))
	defer decompressed.Close()
	files := tar.NewReader(decompressed)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !isPlainName(header.Name) {
			return errBadTemplate
		}
		if err := copyToFile(filepath.Join(dir, header.Name), files); err != nil {
			return err
		}
	}
}

// copyToFile tells a fault of the disk from one of the archive.
func copyToFile(path string, from io.Reader) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, from)
	if _, ofDisk := errors.AsType[*os.PathError](err); err != nil && !ofDisk {
		err = errBadTemplate
	}
	return cmp.Or(err, f.Close())
}
