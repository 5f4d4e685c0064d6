package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checkpoints a session's box, in two steps. The first has the runtime write an image to this
// machine's disk. It needs nothing of the session, so the pool can take it when it evicts a box. The second
// stores the image, during the session's turn.

// imageTime is how long the runtime has to write an image, or to restore one.
const imageTime = 2 * time.Minute

// leftImageLife is how long an evicted box's image waits to be stored. It outlasts a short outage of the store.
const leftImageLife = 2 * time.Minute

// checkpoints is what an instance knows of its checkpoints.
type checkpoints struct {
	checkpoint.Session

	// delta is the stored checkpoint, if the box has any of its pages. Once its packs have been read, it is nil.
	delta *checkpoint.Delta
	packs checkpoint.Packs
	// unrestored is why the box lacks the variables that the session has stored.
	unrestored error

	// stored is set while the store has all that the box does.
	stored atomic.Bool

	// The instance's lock guards the fields below.

	// pending is an image of the box's present state that has yet to be stored, or nil.
	pending *pendingImage
	// saving is set while pending is being read.
	saving bool
	// imageErr is why a box that was evicted has left no image.
	imageErr error
}

type pendingImage struct {
	Image
	template string
	copyable bool
}

// noteChange is called when the box may be about to change, or has been closed. It needs the instance's lock.
func (in *instance) noteChange() {
	if c := in.checkpoints; c != nil {
		c.stored.Store(false)
		in.dropImage()
	}
}

// dropImage needs the instance's lock.
func (in *instance) dropImage() {
	c := in.checkpoints
	if c.pending != nil {
		go c.pending.Remove() // Freeing a large file takes a while.
		c.pending = nil
	}
	in.pool.imageGone(in)
}

// takeImage returns an image of the box's present state. It needs the instance's lock.
func (in *instance) takeImage() (*pendingImage, error) {
	c := in.checkpoints
	if c.pending != nil {
		return c.pending, nil
	}
	if in.conn == nil {
		return nil, sandbox.ErrSandboxGone
	}
	var quiet *protocol.Message
	err := in.withSlack(func(ctx context.Context) (err error) {
		quiet, err = in.conn.roundTrip(ctx, &protocol.Message{Kind: protocol.Quiesce}, nil)
		return err
	})
	if err != nil {
		in.destroyBox()
		return nil, fmt.Errorf("%w: %w", sandbox.ErrSandboxGone, err)
	}
	ctx, cancel := context.WithTimeout(in.pool.ctx, imageTime)
	defer cancel()
	b := in.conn.Box.(Checkpointer)
	image, err := b.Checkpoint(ctx, quiet.Size)
	if err != nil {
		return nil, err
	}
	template, _ := b.Origin()
	c.pending = &pendingImage{Image: image, template: template, copyable: quiet.Copyable}
	return c.pending, nil
}

// needsImage reports whether evicting the box would lose variables, unless it left an image.
func (in *instance) needsImage() bool { return in.checkpoints != nil && !in.checkpoints.stored.Load() }

// leaveImage is for a box that is about to be evicted. It needs the instance's lock.
func (in *instance) leaveImage() {
	if !in.needsImage() {
		in.pool.imageGone(in)
		return
	}
	c := in.checkpoints
	if _, err := in.takeImage(); err != nil {
		c.imageErr = fmt.Errorf("%w: %w", sandbox.ErrSandboxGone, err)
		in.dropImage()
		return
	}
	time.AfterFunc(leftImageLife, in.expireImage)
}

// expireImage gives up an evicted box's image, once any attempt to store it is over.
func (in *instance) expireImage() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.checkpoints.saving {
		time.AfterFunc(time.Second, in.expireImage)
		return
	}
	in.dropImage()
}

// Checkpoint implements the method of [checkpoint.Instance].
func (in *instance) Checkpoint(ctx context.Context, position string, commit func(parts map[string][]byte) error) error {
	c := in.checkpoints
	in.mu.Lock()
	image, err := in.takeImage()
	err = cmp.Or(c.imageErr, err)
	c.saving = err == nil
	in.mu.Unlock()
	if err != nil {
		return fmt.Errorf("taking a checkpoint: %w", err)
	}
	// The lock is not held meanwhile, so that the pool can evict the box without waiting for the store.
	delta, packs, err := in.saveImage(ctx, image)
	if ofFile, ok := errors.AsType[*os.PathError](err); ok {
		err = fmt.Errorf("reading a checkpoint: %w", ofFile.Err) // The error may reach a caller, and the path is the host's.
	}
	if err == nil {
		mark := checkpoint.Mark{Position: position, Template: image.template, Copyable: image.copyable}
		err = commit(map[string][]byte{checkpoint.PartDelta: delta.Encode(), checkpoint.PartMark: mark.Encode()})
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	c.saving = false
	if err == nil {
		c.packs = packs
		c.stored.Store(true)
	}
	// After a failure the image is kept only if its box has gone, since a living box can give another.
	if err == nil || in.conn != nil {
		in.dropImage()
	}
	return err
}

// saveImage stores an image's template and its new pages.
func (in *instance) saveImage(ctx context.Context, image *pendingImage) (*checkpoint.Delta, checkpoint.Packs, error) {
	c := in.checkpoints
	template, err := in.findTemplate(ctx, image.template)
	if err == nil {
		err = c.Templates.Ensure(ctx, image.template, template.Archive)
	}
	if err == nil && c.delta != nil {
		c.packs, err = checkpoint.LoadPacks(ctx, c.delta, c.Chunks)
	}
	if err != nil {
		return nil, nil, err
	}
	c.delta = nil
	return checkpoint.Save(ctx, image.Dir(), template, c.packs, c.Chunks)
}

func (in *instance) findTemplate(ctx context.Context, name string) (*checkpoint.Template, error) {
	return in.pool.restorer.Template(name, func() ([]byte, error) { return in.checkpoints.Templates.Get(ctx, name) })
}

// Occupy implements the method of [checkpoint.Instance].
func (in *instance) Occupy(ctx context.Context) (release func(), err error) {
	return in.vacate, in.occupy(ctx)
}

// Committed implements the method of [checkpoint.Instance].
func (in *instance) Committed() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.conn != nil && in.handle.name != "" {
		in.conn.Box.(Checkpointer).Confirm()
	}
}
