package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
)

// This file finds and installs the gvisor provider's parts, which are runsc and the root file system.

// Each way to get the parts needs this much room in the cache folder, with its templates.
const (
	roomToCopy    = 3 << 30
	roomToConvert = 6 << 30
	roomToBuild   = 8 << 30
)

const noParts = `runsc and the root file system are missing, because this program is in neither a server archive nor a checkout. Either:
- use the archive that "make server-archive" builds on a Linux machine, which has them;
- run bin/plimsoll setup in a checkout, which builds them;
- give --parts with a cache folder where "make gvisor" has run; or
- give --runsc with an official release of gVisor, and --image with the saved sandbox image`

// planParts is the check that chooses where the parts come from. It sets the step that installs them.
func (in *installer) planParts(context.Context) (string, error) {
	cache := in.settings.CacheDir
	beside := filepath.Dir(in.Program)
	in.parts = step{description: "Install runsc and the root file system in " + cache}
	for _, path := range []string{in.Runsc, in.Image} {
		if path != "" && !exists(path) {
			return "", fmt.Errorf("there is no file %s", path)
		}
	}
	switch {
	case in.Parts != "" && !hasParts(in.Parts):
		return "", fmt.Errorf(`%s has no gvisor/links/runsc and gvisor/links/rootfs: give --parts the folder where "make gvisor" has run, such as ~/.cache/plimsoll`, in.Parts)
	case in.Runsc != "" && in.Image != "":
		return in.planCopy("")
	case in.Parts != "":
		return in.planCopy(in.Parts)
	case hasParts(beside):
		return in.planCopy(beside)
	case isInCheckout(beside):
		return in.planBuild(filepath.Join(filepath.Dir(beside), "docker", "make-gvisor.sh"))
	case hasParts(cache):
		return in.planCopy("")
	default:
		return "", errors.New(noParts)
	}
}

// isInCheckout reports whether a folder is a checkout's bin. Root runs a script from the folder above it, so that
// must not be one such as /tmp, where anyone can put a file.
func isInCheckout(dir string) bool {
	top := filepath.Dir(dir)
	info, err := os.Stat(top)
	if err != nil || info.Mode().Perm()&0o002 != 0 {
		return false
	}
	return filepath.Base(dir) == "bin" && exists(filepath.Join(top, "go.mod")) && exists(filepath.Join(top, "docker", "make-gvisor.sh"))
}

// hasParts reports whether a folder is laid out as `make gvisor` leaves a cache folder.
func hasParts(dir string) bool {
	return exists(filepath.Join(dir, "gvisor/links/runsc")) && exists(filepath.Join(dir, "gvisor/links/rootfs"))
}

// planCopy plans to take the parts that no flag names from a folder. If that is empty, the installed ones stay.
func (in *installer) planCopy(from string) (string, error) {
	in.parts.take = func(ctx context.Context) error { return in.installParts(ctx, from) }
	var room int64
	switch {
	case in.Image != "":
		room = roomToConvert
	case from != "" && !in.hasRootFSOf(from):
		room = roomToCopy
	}
	const installed = "what is installed"
	found := fmt.Sprintf("runsc from %s, and the root file system from %s", cmp.Or(in.Runsc, from, installed), cmp.Or(in.Image, from, installed))
	return found, in.checkRoom(room)
}

func (in *installer) hasRootFSOf(dir string) bool {
	target, err := os.Readlink(filepath.Join(dir, "gvisor/links/rootfs"))
	return err == nil && exists(filepath.Join(in.settings.CacheDir, "gvisor/links", target))
}

// planBuild plans to run the script behind `make gvisor`, which builds only what has changed.
func (in *installer) planBuild(script string) (string, error) {
	in.parts.description = fmt.Sprintf("Run %s, which builds runsc and the root file system in %s. "+
		"It downloads the Go modules, and the Debian, conda-forge and npm packages, that this checkout lists", script, in.settings.CacheDir)
	in.parts.take = func(ctx context.Context) error {
		build := exec.CommandContext(ctx, script)
		build.Env = append(os.Environ(), "PLIMSOLL_CACHE_DIR="+in.settings.CacheDir)
		build.Stdout = in.Progress
		build.Stderr = in.Progress
		// The script removes its gigabytes of unfinished work unless it is killed outright.
		build.Cancel = func() error { return build.Process.Signal(os.Interrupt) }
		build.WaitDelay = time.Minute
		if err := build.Run(); err != nil {
			return fmt.Errorf("%s: %w", script, err)
		}
		return in.installParts(ctx, "")
	}
	return "to be built from this checkout, in about five minutes the first time", errors.Join(checkBuildTools(), in.checkRoom(roomToBuild))
}

// checkBuildTools says how to get each tool that is missing. Setup installs no package by itself.
func checkBuildTools() error {
	var missing []string
	for _, tool := range []struct{ program, fix string }{
		{"go", `install Go 1.26, or keep it on PATH with: sudo env "PATH=$PATH" bin/plimsoll setup`},
		{"gcc", "sudo apt-get install gcc libc6-dev"},
		{"mmdebstrap", "sudo apt-get install mmdebstrap"},
		{"micromamba", `install it as the Mamba project's docs say, and keep it on PATH with: sudo env "PATH=$PATH" bin/plimsoll setup`},
	} {
		if _, err := exec.LookPath(tool.program); err != nil {
			missing = append(missing, fmt.Sprintf("- %s: %s", tool.program, tool.fix))
		}
	}
	// The root file system is Debian's, and Ubuntu does not come with Debian's keys.
	if !exists("/usr/share/keyrings/debian-archive-keyring.gpg") {
		missing = append(missing, "- Debian's keys: sudo apt-get install debian-archive-keyring")
	}
	if len(missing) > 0 {
		return errors.New("building runsc and the root file system needs these, which a server archive does not:\n" + strings.Join(missing, "\n"))
	}
	return nil
}

func (in *installer) checkRoom(need int64) error {
	if free := freeBytes(in.settings.CacheDir); free < need {
		return fmt.Errorf("%s needs %s of disk, and %s is free", in.settings.CacheDir, inGibibytes(need), inGibibytes(free))
	}
	return nil
}

// installParts also pins the image, as hardened mode requires.
func (in *installer) installParts(ctx context.Context, from string) error {
	config := gvisor.Config{CacheDir: in.settings.CacheDir, Image: in.Image, Boxes: in.settings.Boxes()}
	if in.Runsc != "" {
		// A bare name would be looked for on PATH, and the check has looked in this folder.
		config.Runsc, _ = filepath.Abs(in.Runsc)
	}
	digest, err := gvisor.Install(ctx, config, from)
	if err != nil {
		return err
	}
	in.variables[imageVariable] = digest
	in.detail("the root file system is %s", digest)
	return nil
}
