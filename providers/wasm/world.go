package wasm

import (
	"crypto/rand"
	"encoding/binary"
	"math"
	mathrand "math/rand/v2"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// readingTakes is how far a virtual clock moves each time that it is read, so that a busy wait ends.
const readingTakes = time.Microsecond

// A world is the clock and the randomness that a cell sees. The zero world is the real one.
type world struct {
	random *mathrand.ChaCha8
	clock  time.Time
}

// newWorld mixes in the count of earlier cells, so that a session's cells do not repeat one sequence.
func newWorld(fixed *sandbox.Deterministic, cells int) world {
	if fixed == nil {
		return world{}
	}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], fixed.Seed)
	binary.LittleEndian.PutUint64(seed[8:], uint64(cells))
	return world{random: mathrand.NewChaCha8(seed), clock: time.UnixMilli(fixed.ClockMillis)}
}

func fixedClock(a quickjs.Args) (any, error) {
	if r, ok := a.Supervisor().(*cellRun); ok && r.virtual() {
		return float64(r.call.Request.Deterministic.ClockMillis), nil
	}
	return -1, nil
}

func (w *world) virtual() bool { return w.random != nil }

// Now implements [quickjs.Supervisor].
func (w *world) Now() time.Time {
	if !w.virtual() {
		return time.Now()
	}
	w.clock = w.clock.Add(readingTakes)
	return w.clock
}

// skip takes the place of a wait.
func (w *world) skip(milliseconds float64) {
	w.clock = w.clock.Add(time.Duration(math.Ceil(min(milliseconds, math.MaxInt32)*1000)) * time.Microsecond)
}

func (w *world) fill(bytes []byte) {
	if w.virtual() {
		_, _ = w.random.Read(bytes)
	} else {
		rand.Read(bytes)
	}
}

func (w *world) seed() uint64 {
	if w.virtual() {
		return w.random.Uint64()
	}
	return mathrand.Uint64()
}
