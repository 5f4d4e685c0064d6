//go:build !linux

package sqlite

import "os"

func flush(file *os.File) error { return file.Sync() }

func allocate(file *os.File, offset, bytes int64) error { return fill(file, offset, bytes) }
