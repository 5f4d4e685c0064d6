// Package box is the host's side of a sandbox that runs plimsoll-guest. A provider only
// has to create a box or find a kept one, hand over its byte stream, and destroy it.
// Everything that comes out of the stream is treated as hostile.
package box

import (
	"context"
	"errors"
	"io"
)

// A Box is a running supervisor. Reading and writing are its stream, and Close ends that.
type Box interface {
	io.ReadWriteCloser
	// Pause and Resume freeze the whole box, if the provider can.
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
	// Autopsy says what is known of why the box ended.
	Autopsy(ctx context.Context) Death
	// Keep lets the box outlive this process, and returns the name, with no space in it,
	// by which a [Provider] finds it.
	Keep(ctx context.Context) (name string, err error)
	// Detach gives up a kept box, which then ends by itself unless it is attached to.
	Detach()
	// Destroy, like Pause, leaves alone a box that has since been attached to anew.
	Destroy()
}

// A Death is what a provider knows of a box that ended by itself.
type Death struct {
	OutOfMemory bool
	// LastWords is the start of the supervisor's standard error.
	LastWords string
}

// A provider's error has one of these if it says nothing about the box, and may pass.
var (
	// ErrBusy is for a quota or a rate limit.
	ErrBusy = errors.New("there is no room just now")
	// ErrAway is for a service that is down.
	ErrAway = errors.New("the service is not available")
)

// A Provider makes boxes, and finds those that were kept.
type Provider interface {
	// Create makes a box that has never been used. Unless it is kept, it must end, by
	// itself, when or soon after this process does.
	Create(ctx context.Context) (Box, error)
	// Attach takes over a kept box, and leaves it running. Its stream is that of
	// `plimsoll-guest attach`, run in the box as root. It fails unless the box was made
	// just as Create makes one now.
	Attach(ctx context.Context, name string) (Box, error)
	// Discard destroys a kept box, whoever holds it. It touches nothing else, and a box
	// that is gone is no error.
	Discard(ctx context.Context, name string) error
}

// Supervisor is the path of plimsoll-guest in a box.
const Supervisor = "/opt/plimsoll/plimsoll-guest"
