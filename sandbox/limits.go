package sandbox

import (
	"cmp"
	"time"
)

// Limits bound one call and one sandbox. Zero in a field means its default.
type Limits struct {
	// SourceBytes bounds a cell's source, a trial's controller, or a project's steps together.
	// The default is 1 MiB.
	SourceBytes int64
	// Files bounds the number of files in a request, and of displays and listed files in a result. The
	// default is 1,000.
	Files int
	// FileBytes bounds the total size of the files that go in, and separately of those that come out, in one
	// request. The default is 32 MiB. A file that goes in parts can be as large as DiskBytes.
	FileBytes int64
	// OutputBytes is how much of each stream a result keeps. The default is 1 MiB.
	OutputBytes int64
	// DefaultTimeout applies to a request that sets none. The default is 30 seconds,
	// or MaxTimeout if that is less.
	DefaultTimeout time.Duration
	// MaxTimeout is the most that a request may ask for. The default is 5 minutes, or
	// DefaultTimeout if that is more.
	MaxTimeout time.Duration
	// MemoryBytes bounds a sandbox's memory. Each provider has its own default.
	MemoryBytes int64
	// DiskBytes bounds a sandbox's work directory. The default is 256 MiB.
	DiskBytes int64
}

// WithDefaults returns the limits with each zero field set to its default. It leaves MemoryBytes to the
// provider.
func (l Limits) WithDefaults() Limits {
	l.SourceBytes = cmp.Or(l.SourceBytes, 1<<20)
	l.Files = cmp.Or(l.Files, 1000)
	l.FileBytes = cmp.Or(l.FileBytes, 32<<20)
	l.OutputBytes = cmp.Or(l.OutputBytes, 1<<20)
	l.MaxTimeout = cmp.Or(l.MaxTimeout, max(5*time.Minute, l.DefaultTimeout))
	l.DefaultTimeout = cmp.Or(l.DefaultTimeout, min(30*time.Second, l.MaxTimeout))
	l.DiskBytes = cmp.Or(l.DiskBytes, 256<<20)
	return l
}
