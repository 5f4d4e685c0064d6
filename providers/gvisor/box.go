//go:build linux

package gvisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
)

// The files of a box's folder, beside runsc's own.
const (
	// inputPipe and outputPipe are the supervisor's standard input and output. They are named pipes, so that a later
	// daemon can open them again.
	inputPipe  = "input"
	outputPipe = "output"
	// errorsFile has what the supervisor and runsc write to standard error.
	errorsFile = "errors"
	pidFile    = "pid"
	// keptFile is there once the box may outlive its daemon. It has the name of the box's template.
	keptFile = "kept"
	// confirmedFile is there once a stored session names the box.
	confirmedFile = "confirmed"
)

// A sandboxBox is a [box.Checkpointer] in a gVisor sandbox. Only one host has it at a time: the one that holds the
// lock on its folder.
type sandboxBox struct {
	provider *boxProvider
	folder   *cache.Folder
	template templateName
	// input and output are the host's ends of the pipes.
	input, output *os.File
	confirmed     bool
}

// id is the name of the box's folder, its container and its cgroup.
func (b *sandboxBox) id() string              { return filepath.Base(b.folder.Dir()) }
func (b *sandboxBox) path(name string) string { return filepath.Join(b.folder.Dir(), name) }
func (b *sandboxBox) cgroup() cgroup          { return cgroup{root: cgroupRoot, name: b.id()} }

func (b *sandboxBox) Read(p []byte) (int, error)  { return b.output.Read(p) }
func (b *sandboxBox) Write(p []byte) (int, error) { return b.input.Write(p) }
func (b *sandboxBox) Close() error                { return errors.Join(b.input.Close(), b.output.Close()) }

// Pause and Resume do nothing. The supervisor stops idle interpreters, and an idle gVisor takes no processor time.
func (b *sandboxBox) Pause(context.Context) error  { return nil }
func (b *sandboxBox) Resume(context.Context) error { return nil }

func (b *sandboxBox) Origin() (template, digest string) {
	return b.template.String(), b.template.digest()
}

func (b *sandboxBox) ExitStatus(context.Context) box.Exit {
	_ = b.Close()
	return box.Exit{OutOfMemory: b.cgroup().ranOutOfMemory(), Stderr: string(b.errorOutput())}
}

// errorOutput returns the head of the box's standard error.
func (b *sandboxBox) errorOutput() []byte {
	file, err := os.Open(b.path(errorsFile))
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 2<<10))
	return head
}

func (b *sandboxBox) Keep(context.Context) (_ string, err error) {
	defer b.provider.hidePaths(&err)
	return b.id(), os.WriteFile(b.path(keptFile), []byte(b.template.String()), 0o600)
}

// Confirm tries again at the next call if it fails.
func (b *sandboxBox) Confirm() {
	b.confirmed = b.confirmed || os.WriteFile(b.path(confirmedFile), nil, 0o600) == nil
}

func (b *sandboxBox) Detach() {
	_ = b.Close()
	b.folder.Release()
}

func (b *sandboxBox) Destroy() {
	_ = os.Remove(b.path(confirmedFile)) // If the daemon dies half way, a sweep finishes the job.
	_ = b.Close()
	destroy(b.folder)
}

func (b *sandboxBox) Checkpoint(ctx context.Context, usedBytes int64) (_ box.Image, err error) {
	defer b.provider.hidePaths(&err)
	image, err := b.provider.files.NewFolder()
	if err != nil {
		return nil, err
	}
	args := []string{"checkpoint", "--leave-running", "--compression=none", "--image-path=" + image.Dir()}
	// What is written waits in the page cache, and counts against the box's cgroup. Going round the cache is slower.
	if limits := b.provider.limits; limits != nil && 2*usedBytes > limits.memoryBytes-box.GVisorMemory {
		args = append(args, "--direct")
	}
	output, err := b.runsc(ctx, args...).CombinedOutput()
	if err != nil {
		image.Remove()
		return nil, describeCheckpointError(runscError("checkpoint", err, output))
	}
	return image, nil
}

// describeCheckpointError picks the usual cause out of runsc's long account.
func describeCheckpointError(err error) error {
	if strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
		return fmt.Errorf("the cache folder: %w", store.ErrFull)
	}
	return err
}
