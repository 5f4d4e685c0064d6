// Package privatefs keeps files that only their owner may read or change.
package privatefs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// CacheDir returns dir, or if that is empty, "plimsoll" in the user's cache folder.
func CacheDir(dir string) (string, error) {
	if dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "plimsoll"), err
}

// Dir makes a private folder if need be, and fails if another user could change what
// is in it.
func Dir(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return checkOwner(path, info)
}

// CheckSecret fails if another user could change a file or folder, or if a user outside its group could read
// it.
func CheckSecret(path string, info os.FileInfo) error {
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o027 != 0 {
		return fmt.Errorf("%s has mode %04o: run chmod g-w,o= on it", path, info.Mode().Perm())
	}
	return checkOwner(path, info)
}

// WriteFile replaces a file in one step, so that a reader, or a restart after a crash, finds the old content
// or the new. Only its owner can read the new file.
func WriteFile(path string, content []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
