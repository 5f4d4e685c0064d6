package sandbox

import "time"

// Boxes are the settings of every provider that runs a container, a pod or a virtual machine
// for each sandbox. Zero in a field means its default.
type Boxes struct {
	// Limits.MemoryBytes is 1 GiB by default, and includes the files.
	Limits Limits
	// CPUs is one box's share of processors. The default is 1.
	CPUs float64
	// Processes bounds one box's processes and threads. The default is 256.
	Processes int

	// PoolSize is how many unused boxes are kept ready. The default is 2, and a negative
	// number keeps none.
	PoolSize int
	// MaxBoxes bounds those in use, idle sessions' included. Each provider has its own default.
	MaxBoxes int
	// PauseAfter is how long a session is idle before its box is paused, where that can be
	// done. The default is 30 seconds.
	PauseAfter time.Duration
}
