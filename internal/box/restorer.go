package box

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file has what a provider needs in order to offer checkpoints. checkpoint.go and wake.go use it.

// A Restorer is a [Provider] whose boxes are all restored from images. Create restores one from a template, and
// every box that it returns is a [Checkpointer].
type Restorer interface {
	Provider
	// Template returns the template of this name. If that is not here, it calls fetch for its archive. It wraps
	// [ErrIncompatible] if no box of that template could run here.
	Template(name string, fetch func() ([]byte, error)) (*checkpoint.Template, error)
	// Restore makes a box from a later image of one of the template's boxes, which write puts in a folder. It
	// returns write's error as it is, and wraps [ErrRestoreFailed] if the runtime does not take the image.
	Restore(ctx context.Context, template *checkpoint.Template, write func(dir string) error) (Box, error)
	// CanRestore and KeepTemplates implement the methods of [checkpoint.Backend].
	CanRestore(template string) bool
	KeepTemplates(names []string)
	// CanAttach reports whether a kept box is here, and has no host.
	CanAttach(name string) bool
}

// The reasons why a checkpoint that is whole cannot be restored.
var (
	ErrIncompatible  = errors.New("it was made with other settings or programs")
	ErrRestoreFailed = errors.New("the runtime did not restore it")
)

// A Checkpointer is a box of a [Restorer].
type Checkpointer interface {
	Box
	// Checkpoint writes an image of the box, which goes on running. usedBytes is its own account of its memory.
	Checkpoint(ctx context.Context, usedBytes int64) (Image, error)
	// Confirm follows Keep, once the box's name has been stored. Only then need the box be spared after a crash.
	Confirm()
	// Origin returns the name of the box's template, and the digest of its root file system. After an upgrade, the
	// boxes of older sessions have other ones than a new box.
	Origin() (template, digest string)
}

// An Image is a folder on this machine that holds a checkpoint. It outlasts its box.
type Image interface {
	Dir() string
	Remove()
}

// MakeTemplate takes a box that has just booted, and returns the image that other boxes can start from. It
// destroys the box.
func MakeTemplate(ctx context.Context, b Checkpointer, config *Config) (Image, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTime)
	defer cancel()
	settings := config.settings()
	c := newConn(b, &settings)
	defer c.destroy()
	var last *protocol.Message
	for _, request := range []*protocol.Message{{Kind: protocol.Hello, Settings: &settings}, {Kind: protocol.Preload}, {Kind: protocol.Quiesce}} {
		var err error
		last, err = c.roundTrip(ctx, request, nil)
		if err != nil {
			return nil, fmt.Errorf("the box did not start: %w: %q", err, b.ExitStatus(ctx).Stderr)
		}
	}
	return b.Checkpoint(ctx, last.Size)
}

// A CheckpointingPool is a [Pool] that is also a [checkpoint.Backend].
type CheckpointingPool struct {
	*Pool
}

// NewCheckpointingPool is [NewPool] for a [Restorer].
func NewCheckpointingPool(provider Restorer, config Config) CheckpointingPool {
	p := NewPool(provider, config)
	p.restorer = provider
	return CheckpointingPool{p}
}

// StartCheckpointed implements [checkpoint.Backend].
func (p CheckpointingPool) StartCheckpointed(ctx context.Context, options sandbox.StartOptions, session checkpoint.Session) (checkpoint.Instance, error) {
	in := &instance{pool: p.Pool, StartOptions: options, chunks: session.Chunks, checkpoints: &checkpoints{Session: session}}
	if err := p.start(ctx, in); err != nil {
		return nil, err
	}
	return in, nil
}

// CanAttach implements [checkpoint.Backend].
func (p CheckpointingPool) CanAttach(box string) bool {
	h, ok := parseHandle(box)
	return ok && p.restorer.CanAttach(h.name)
}

// CanRestore implements [checkpoint.Backend].
func (p CheckpointingPool) CanRestore(template string) bool { return p.restorer.CanRestore(template) }

// KeepTemplates implements [checkpoint.Backend].
func (p CheckpointingPool) KeepTemplates(names []string) { p.restorer.KeepTemplates(names) }
