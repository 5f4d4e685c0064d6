package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// This file installs the programs.

var programNames = []string{"plimsoll", "plimsolld", "plimsoll-attest"}

func (in *installer) checkPrograms(ctx context.Context) (string, error) {
	dir := filepath.Dir(in.Program)
	for _, name := range programNames {
		if !exists(filepath.Join(dir, name)) {
			return "", fmt.Errorf(`%s has no %s: run setup from an unpacked archive, or from bin/ after "make build"`, dir, name)
		}
	}
	version, err := exec.CommandContext(ctx, filepath.Join(dir, "plimsolld"), "--version").Output()
	if err != nil {
		return "", fmt.Errorf("the plimsolld in %s does not run: %w", dir, err)
	}
	return fmt.Sprintf("%s, in %s", strings.TrimSpace(string(version)), dir), nil
}

// installPrograms keeps the programs in a folder of setup's own, so that it never replaces one of the operator's.
func (in *installer) installPrograms(context.Context) error {
	if err := errors.Join(os.MkdirAll(in.paths.programs, 0o755), os.MkdirAll(in.paths.bin, 0o755)); err != nil {
		return err
	}
	for _, name := range programNames {
		content, err := os.ReadFile(filepath.Join(filepath.Dir(in.Program), name))
		if err != nil {
			return err
		}
		installed := filepath.Join(in.paths.programs, name)
		if err := replaceFile(installed, content, 0o755); err != nil {
			return err
		}
		if err := in.link(installed, filepath.Join(in.paths.bin, name)); err != nil {
			return err
		}
	}
	return nil
}

// link makes a symbolic link, unless something has its name.
func (in *installer) link(target, name string) error {
	err := os.Symlink(target, name)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if found, _ := os.Readlink(name); found != target {
		in.detail("%s is yours, so it stays as it is", name)
	}
	return nil
}
