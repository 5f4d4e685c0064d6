//go:build !unix

package yield

import "errors"

// On these systems Go's network poller does not watch pipes, so there is no pollPipe.
type pollPipe struct{}

func newPollPipe() *pollPipe { return nil }

func (*pollPipe) awaitPoll() error { return errors.ErrUnsupported }

func (*pollPipe) close() {}
