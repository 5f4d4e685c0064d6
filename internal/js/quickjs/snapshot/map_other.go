//go:build !linux && !darwin

package snapshot

import (
	"errors"
	"os"
)

func share([]byte) (*os.File, []byte) { return nil, nil }

func unshare([]byte) error { return nil }

func mapMemory(*os.File, int, int) (Memory, error) { return nil, errors.ErrUnsupported }
