//go:build !unix

package yield

import "errors"

// Go does not poll pipes here.
type bell struct{}

func newBell() *bell { return nil }

func (*bell) awaitPoll() error { return errors.ErrUnsupported }

func (*bell) close() {}
