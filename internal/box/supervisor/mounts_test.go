//go:build linux

package supervisor

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// The temporary folder's file system is shared with other processes, so only its size is compared exactly.
func TestMountUsage(t *testing.T) {
	dir := t.TempDir()
	const written = 1 << 20
	put(t, dir+"/a", strings.Repeat("x", written))
	var stat unix.Statfs_t
	must(t, unix.Statfs(dir, &stat))
	capacity, used := mountUsage(dir)
	if capacity != int64(stat.Blocks)*stat.Bsize || used < written || used > capacity {
		t.Errorf("got %d of %d bytes", used, capacity)
	}
	if capacity, used := mountUsage(dir + "/missing"); capacity != 0 || used != 0 {
		t.Errorf("a missing folder gave %d of %d bytes", used, capacity)
	}

	full := protocol.Mount{Dir: dir, Bytes: written / 2}
	roomy := protocol.Mount{Dir: dir, Bytes: capacity}
	if over := (unsizedMounts{roomy, full}).overfull(); !slices.Equal(over, []protocol.Mount{full}) {
		t.Errorf("overfull gave %v", over)
	}

	b := &box{unsized: unsizedMounts{roomy}}
	if result, exceeded := b.exceededLimit(); exceeded {
		t.Errorf("a mount with room gave %+v", result)
	}
	b.unsized = unsizedMounts{full}
	result, exceeded := b.exceededLimit()
	if !exceeded || result.Error == nil || result.Error.Name != "DiskLimitError" || !strings.Contains(result.Error.Message, dir) {
		t.Errorf("a full mount gave %+v, %t", result, exceeded)
	}
}

func TestLimitsAreRoundedUpToWholePages(t *testing.T) {
	page := int64(os.Getpagesize())
	for bytes, want := range map[int64]int64{0: 0, 1: page, page: page, page + 1: 2 * page} {
		if got := wholePages(bytes); got != want {
			t.Errorf("%d bytes gave %d, want %d", bytes, got, want)
		}
	}
}
