//go:build !unix

package privatefs

import "os"

// checkOwner accepts everything. Outside Unix the mode bits say nothing, and a user's own folders are private
// by default.
func checkOwner(string, os.FileInfo) error { return nil }
