//go:build linux

package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// helpersDir is where runsc looks for its helpers, beside itself.
const helpersDir = "gvisor-bin"

// FindRunsc returns the ID of the runsc at a path or on PATH, or of the default one if path is empty. The cache gets
// a copy, because a package manager would replace the program that sleeping sessions need.
func (c *Cache) FindRunsc(path string) (id string, err error) {
	if path == "" {
		return c.Resolve(DefaultRunsc)
	}
	path, err = exec.LookPath(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", err
	}
	// programs has each one's path by its name in the entry.
	programs := map[string]string{"runsc": path}
	helpers, _ := os.ReadDir(filepath.Join(filepath.Dir(path), helpersDir))
	for _, helper := range helpers {
		name := filepath.Join(helpersDir, helper.Name())
		programs[name] = filepath.Join(filepath.Dir(path), name)
	}
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		sum, err := hashFile(programs[name])
		if err != nil {
			return "", err
		}
		fmt.Fprintln(hash, sum, name)
	}
	id = hex.EncodeToString(hash.Sum(nil))[:32]
	if _, err := os.Stat(c.RunscPath(id)); err == nil {
		return id, nil
	}
	return id, c.addRunsc(id, programs)
}

func (c *Cache) addRunsc(id string, programs map[string]string) error {
	folder, err := c.NewFolder()
	if err != nil {
		return err
	}
	defer folder.Remove()
	entry := filepath.Join(folder.Dir(), "entry")
	if err := os.MkdirAll(filepath.Join(entry, helpersDir), 0o755); err != nil {
		return err
	}
	for name, path := range programs {
		content, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(filepath.Join(entry, name), content, 0o755)
		}
		if err != nil {
			return err
		}
	}
	return Publish(entry, filepath.Dir(c.RunscPath(id)))
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
