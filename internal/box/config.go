package box

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	minMemory    = 192 << 20
	minProcesses = 64
	// GVisorMemory is room for gVisor's own needs. When it meets a cgroup's limit the whole box
	// dies, so the supervisor enforces the limit inside, and the cgroup stands this much further out.
	GVisorMemory = 384 << 20
)

// Config says how a [Pool] makes and keeps boxes.
type Config struct {
	sandbox.Boxes
	// OwnKernel and OwnUsers are those of [protocol.Settings].
	OwnKernel, OwnUsers bool
	// HasDevice is for boxes that cannot be made without a network device. Guest code cannot use it.
	HasDevice bool
}

// Configure fills in the defaults, but for that of MaxBoxes.
func Configure(b sandbox.Boxes) (Config, error) {
	b.Limits = b.Limits.WithDefaults()
	b.Limits.MemoryBytes = cmp.Or(b.Limits.MemoryBytes, 1<<30)
	b.CPUs, b.Processes = cmp.Or(b.CPUs, 1), cmp.Or(b.Processes, 256)
	b.PoolSize, b.PauseAfter = cmp.Or(b.PoolSize, 2), cmp.Or(b.PauseAfter, 30*time.Second)
	if b.Limits.MemoryBytes < minMemory || b.Processes < minProcesses {
		return Config{}, fmt.Errorf("a box needs at least %s of memory and %d processes", size.Format(minMemory), minProcesses)
	}
	return Config{Boxes: b}, nil
}

// Summary has the limits in words.
func (c *Config) Summary() string {
	return fmt.Sprintf("limits of %s, %g CPUs and %d processes", size.Format(c.Limits.MemoryBytes), c.CPUs, c.Processes)
}

func (c *Config) settings() protocol.Settings {
	return protocol.Settings{
		Version: protocol.Version, Limits: c.Limits, Threads: int(math.Ceil(c.CPUs)),
		OwnKernel: c.OwnKernel, OwnUsers: c.OwnUsers, Processes: c.Processes,
	}
}
