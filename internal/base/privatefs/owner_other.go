//go:build !unix

package privatefs

import "os"

// Mode bits say nothing here, and a user's own folders are private by default.
func checkOwner(string, os.FileInfo) error { return nil }
