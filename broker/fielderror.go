package broker

import (
	"errors"
	"slices"
	"strings"
)

// A fieldError is an error about one field of a grant. Its path is the keys that lead to that field in a
// grants file, from which [withLine] finds the line.
type fieldError struct {
	path []string
	err  error
}

// atField says which field an error is about. If err already names a field, path goes in front of that one's.
// A nil error stays nil.
func atField(err error, path ...string) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{slices.Concat(path, inner.path), inner.err}
	}
	return &fieldError{path, err}
}

func (e *fieldError) Error() string { return strings.Join(e.path, ".") + ": " + e.err.Error() }
func (e *fieldError) Unwrap() error { return e.err }
