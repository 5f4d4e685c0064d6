// Package box is the host's side of a box: a container, pod or virtual machine whose first process is
// the supervisor, plimsoll-guest.
//
// A [Provider] only has to create a box or find a kept one, connect to its byte stream, and destroy it.
// A [Pool] does the remaining work for every provider: it proves the isolation at start-up, keeps boxes
// ready, runs calls, and follows a session's files.
//
// Guest code may have taken the supervisor over, so everything that comes out of the stream is checked.
package box

import (
	"context"
	"errors"
	"io"
)

// A Box is one running box. Read and Write use the stream to its supervisor. Close ends that stream,
// and does not remove the box.
type Box interface {
	io.ReadWriteCloser
	// Pause and Resume freeze the whole box, if the provider can.
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
	// ExitStatus closes the stream, and returns what the provider knows of why the box ended.
	ExitStatus(ctx context.Context) Exit
	// Keep lets the box outlive this process. It returns the name by which [Provider.Attach] finds the
	// box, which must contain no space.
	Keep(ctx context.Context) (name string, err error)
	// Detach disconnects from a kept box. The box ends by itself unless a host attaches to it in time.
	Detach()
	// Destroy removes the box. Like Pause, it leaves alone a box that another host has since attached to.
	Destroy()
}

// An Exit is what a provider knows of a box that ended by itself.
type Exit struct {
	OutOfMemory bool
	// Stderr is the head of the supervisor's standard error.
	Stderr string
}

// A provider wraps one of these errors when a failure is temporary, and says nothing about the box
// itself. The pool then leaves a kept box alone, so that a later call can try again.
var (
	// ErrBusy means that a quota or a rate limit was reached.
	ErrBusy = errors.New("there is no room just now")
	// ErrUnavailable means that the provider's service is down or cannot be reached.
	ErrUnavailable = errors.New("the service is not available")
)

// A Provider makes boxes, and finds those that were kept.
type Provider interface {
	// Create makes a box that has never been used. Unless it is kept, it must end, by
	// itself, when or soon after this process does.
	Create(ctx context.Context) (Box, error)
	// Attach takes over a kept box, and resumes it if it was paused. The stream is that of `plimsoll-guest
	// attach`, run in the box as root. Attach must fail unless the box has the image and settings that
	// Create would give a box now.
	Attach(ctx context.Context, name string) (Box, error)
	// Discard destroys a kept box, whichever host is attached to it. It must never remove anything that is
	// not a box. It is no error if the box is already gone.
	Discard(ctx context.Context, name string) error
}

// Supervisor is the path of plimsoll-guest in a box.
const Supervisor = "/opt/plimsoll/plimsoll-guest"
