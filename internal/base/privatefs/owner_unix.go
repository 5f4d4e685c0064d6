//go:build unix

package privatefs

import (
	"fmt"
	"os"
	"syscall"
)

// checkOwner fails if anyone but this user or root could change the file.
func checkOwner(path string, info os.FileInfo) error {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if ok && int(stat.Uid) != os.Geteuid() && stat.Uid != 0 {
		return fmt.Errorf("%s belongs to another user", path)
	}
	if info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("other users can write to %s: run chmod go-w on it", path)
	}
	return nil
}
