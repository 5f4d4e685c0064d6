//go:build linux

package gvisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
)

// This file starts a sandbox: it creates the container, and then boots it or restores an image into it.

// launch makes a box. If image is nil, the box boots. Otherwise image is called while the container is being
// created, and returns the folder to restore from.
func (p *boxProvider) launch(ctx context.Context, template templateName, image func() (dir string, err error)) (_ *sandboxBox, err error) {
	folder, err := p.files.NewFolder()
	if err != nil {
		return nil, err
	}
	b := &sandboxBox{provider: p, folder: folder, template: template}
	defer func() {
		if err != nil {
			b.Destroy()
		}
	}()
	created := make(chan error, 1)
	go func() { created <- b.create(ctx) }()
	command := []string{"start"}
	if image != nil {
		var dir string
		dir, err = image()
		command = []string{"restore", "--detach", "--image-path=" + dir}
	}
	if err = errors.Join(err, <-created); err != nil {
		return nil, err
	}
	output, err := b.runsc(ctx, command...).CombinedOutput()
	// A runsc that was killed, as at a deadline, has found no fault with the image.
	ended, ok := errors.AsType[*exec.ExitError](err)
	refused := ok && ended.Exited()
	err = runscError(command[0], err, output)
	if refused && image != nil {
		return nil, fmt.Errorf("%w: %w", box.ErrRestoreFailed, err)
	}
	if err != nil {
		return nil, err
	}
	return b, b.checkCgroup()
}

// create starts gVisor's kernel, with no guest in it yet.
func (b *sandboxBox) create(ctx context.Context) error {
	p := b.provider
	spec, _ := json.Marshal(newSpec(b.id(), p.config.Limits.DiskBytes, p.limits))
	err := errors.Join(
		os.WriteFile(b.path("config.json"), spec, 0o600),
		os.Symlink(p.files.RootFSPath(b.template.rootFS), b.path(rootFSLink)),
		unix.Mkfifo(b.path(inputPipe), 0o600),
		unix.Mkfifo(b.path(outputPipe), 0o600),
	)
	if err != nil {
		return err
	}
	// Opening a pipe to write fails while it has no reader, so the box's input is opened before the host's end, and
	// its output after.
	stdin, inErr := os.OpenFile(b.path(inputPipe), os.O_RDONLY|unix.O_NONBLOCK, 0)
	hostErr := b.openPipes()
	stdout, outErr := os.OpenFile(b.path(outputPipe), os.O_WRONLY|unix.O_NONBLOCK, 0)
	stderr, errErr := os.Create(b.path(errorsFile))
	for _, file := range []*os.File{stdin, stdout, stderr} {
		defer file.Close() // Closing a nil file does nothing.
	}
	if err := errors.Join(inErr, hostErr, outErr, errErr); err != nil {
		return err
	}
	// The supervisor expects its standard streams to block at first, as a program's usually do.
	if err := errors.Join(unix.SetNonblock(int(stdin.Fd()), false), unix.SetNonblock(int(stdout.Fd()), false)); err != nil {
		return err
	}
	cmd := b.runsc(ctx, "create", "--bundle="+b.folder.Dir(), "--pid-file="+b.path(pidFile))
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	if err := cmd.Run(); err != nil {
		return runscError("create", err, b.errorOutput())
	}
	if p.rootless() {
		return nil
	}
	return b.cgroup().forbidSwap()
}

// openPipes opens the host's ends. It fails if the box has ended.
func (b *sandboxBox) openPipes() (err error) {
	b.output, err = os.OpenFile(b.path(outputPipe), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err == nil {
		b.input, err = os.OpenFile(b.path(inputPipe), os.O_WRONLY|unix.O_NONBLOCK, 0)
	}
	return err
}

func (b *sandboxBox) checkCgroup() error {
	if b.provider.rootless() {
		return nil
	}
	pid := kernelPID(b.folder.Dir())
	if pid == 0 {
		return fmt.Errorf("%w: the box ended at once: %q", box.ErrRestoreFailed, b.errorOutput())
	}
	return b.cgroup().check(pid, b.provider.limits)
}
