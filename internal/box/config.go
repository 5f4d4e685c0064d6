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
	// GVisorMemory is how far a gVisor box's cgroup limit is set above its memory limit. The whole box
	// dies when gVisor reaches the cgroup's limit, so the supervisor enforces the real limit inside the
	// box.
	GVisorMemory = 384 << 20
)

// GVisorTasks returns the cgroup's limit on tasks for a gVisor box with this limit on processes. It has room for
// gVisor's own, for the same reason.
func GVisorTasks(processes int) int64 {
	const forEachProcess, own = 12, 256
	return int64(processes)*forEachProcess + own
}

// Config says how a [Pool] makes and keeps boxes.
type Config struct {
	sandbox.Boxes
	// OwnKernel and OwnUsers are passed to the supervisor. [protocol.Settings] explains them.
	OwnKernel bool
	OwnUsers  bool
	// NamedPipes is passed to it too.
	NamedPipes bool
	// HasDevice lets the start-up proof accept a network device, for a provider that cannot make a box
	// without one. Guest code still cannot open a socket to use it.
	HasDevice bool
}

// Configure fills in the defaults, and rejects limits that are too low for a box to start. It leaves
// MaxBoxes alone, because each provider has its own default for that.
func Configure(b sandbox.Boxes) (Config, error) {
	b.Limits = b.Limits.WithDefaults()
	b.Limits.MemoryBytes = cmp.Or(b.Limits.MemoryBytes, 1<<30)
	b.CPUs = cmp.Or(b.CPUs, 1)
	b.Processes = cmp.Or(b.Processes, 256)
	b.PoolSize = cmp.Or(b.PoolSize, 2)
	b.PauseAfter = cmp.Or(b.PauseAfter, 30*time.Second)
	if b.Limits.MemoryBytes < minMemory || b.Processes < minProcesses {
		return Config{}, fmt.Errorf("a box needs at least %s of memory and %d processes", size.Format(minMemory), minProcesses)
	}
	return Config{Boxes: b}, nil
}

// Summary describes the limits, for a provider's evidence.
func (c *Config) Summary() string {
	return fmt.Sprintf("limits of %s, %g CPUs and %d processes", size.Format(c.Limits.MemoryBytes), c.CPUs, c.Processes)
}

func (c *Config) settings() protocol.Settings {
	// Each call brings its own timeout. Leaving these out lets a box be used after they have changed.
	limits := c.Limits
	limits.DefaultTimeout = 0
	limits.MaxTimeout = 0
	return protocol.Settings{
		Version:    protocol.Version,
		Limits:     limits,
		NamedPipes: c.NamedPipes,
		Threads:    int(math.Ceil(c.CPUs)),
		OwnKernel:  c.OwnKernel,
		OwnUsers:   c.OwnUsers,
		Processes:  c.Processes,
	}
}
