// Package machine measures the host, for defaults that should fit it.
package machine

import (
	"cmp"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const assumedMemory = 8 << 30

// MemoryBytes is the memory that this process may use: the machine's, or that of its cgroup or
// any above it, if that is less. Where neither can be read it assumes 8 GiB.
func MemoryBytes() int64 { return memoryBytes() }

var memoryBytes = sync.OnceValue(func() int64 {
	total, _ := memlimit.FromSystem() // It is zero if it is not known.
	total = cmp.Or(total, assumedMemory)
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return int64(total)
})
