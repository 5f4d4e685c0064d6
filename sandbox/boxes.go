package sandbox

import "time"

// Boxes holds the settings of every provider that runs each sandbox in a box: a container, a pod or a
// virtual machine. Zero in a field means its default.
type Boxes struct {
	// Limits bound each call and each box. Here MemoryBytes is 1 GiB by default, and the work directory's
	// files count against it.
	Limits Limits
	// CPUs is one box's share of processors. The default is 1.
	CPUs float64
	// Processes bounds one box's processes and threads. The default is 256.
	Processes int

	// PoolSize is how many unused boxes are kept ready. The default is 2, and a negative
	// number keeps none.
	PoolSize int
	// MaxBoxes bounds the boxes in use, including those of idle sessions. When none is free, an idle
	// session loses its box, and unless the provider has checkpoints, its variables. Each provider has its own default.
	MaxBoxes int
	// PauseAfter is how long a session is idle before its box is paused, if the provider can pause one.
	// The default is 30 seconds.
	PauseAfter time.Duration
}
