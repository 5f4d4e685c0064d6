package check

import (
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// FileNotFound is the refusal to read what is not a regular file of the work directory.
func FileNotFound(path string) error { return invalid("%w: %q", sandbox.ErrFileNotFound, path) }

// ReadSize refuses to read a file that is too large for an answer.
func ReadSize(path string, bytes int64, limits *sandbox.Limits) error {
	if bytes > limits.FileBytes {
		return invalid("%q has %d bytes, past the file size limit of %s", path, bytes, size.Format(limits.FileBytes))
	}
	return nil
}

// CannotWrite is the refusal of a request whose file could not be written: because the work directory is
// full, or else because something is in the way.
func CannotWrite(path string, full bool, limits *sandbox.Limits) error {
	if full {
		return invalid("there is no room for %q within the work directory's limit of %s", path, size.Format(limits.DiskBytes))
	}
	return invalid("%q cannot be written: a file stands where it needs a folder, or something else where it needs a file", path)
}
