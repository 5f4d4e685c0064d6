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

// tickPerRead is how far a deterministic clock moves each time that it is read, so that a busy wait
// ends.
const tickPerRead = time.Microsecond

// sources are the clock and the randomness that a cell sees. The zero value gives the real ones. A
// deterministic cell has a virtual clock and a seeded generator.
type sources struct {
	random *mathrand.ChaCha8
	clock  time.Time
}

// newSources returns the real sources if fixed is nil. Otherwise it mixes the count of earlier cells
// into the seed, so that a session's cells do not all repeat one sequence.
func newSources(fixed *sandbox.Deterministic, cells int) sources {
	if fixed == nil {
		return sources{}
	}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], fixed.Seed)
	binary.LittleEndian.PutUint64(seed[8:], uint64(cells))
	return sources{random: mathrand.NewChaCha8(seed), clock: time.UnixMilli(fixed.ClockMillis)}
}

// fixedClock is the host function that returns where a deterministic cell's clock started, or -1.
func fixedClock(a quickjs.Args) (any, error) {
	if r, ok := a.Monitor().(*cellRun); ok && r.deterministic() {
		return float64(r.call.Request.Deterministic.ClockMillis), nil
	}
	return -1, nil
}

func (s *sources) deterministic() bool { return s.random != nil }

// Now implements [quickjs.Monitor].
func (s *sources) Now() time.Time {
	if !s.deterministic() {
		return time.Now()
	}
	s.clock = s.clock.Add(tickPerRead)
	return s.clock
}

// advanceClock moves the virtual clock forward, in place of a real wait.
func (s *sources) advanceClock(milliseconds float64) {
	s.clock = s.clock.Add(time.Duration(math.Ceil(min(milliseconds, math.MaxInt32)*1000)) * time.Microsecond)
}

func (s *sources) fill(bytes []byte) {
	if s.deterministic() {
		_, _ = s.random.Read(bytes)
	} else {
		rand.Read(bytes)
	}
}

// seed returns a new seed for Math.random.
func (s *sources) seed() uint64 {
	if s.deterministic() {
		return s.random.Uint64()
	}
	return mathrand.Uint64()
}
