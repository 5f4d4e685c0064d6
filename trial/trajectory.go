package trial

import (
	"encoding/binary"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Tick is one row of a trajectory. Its numbers are in the order of the names in [sandbox.Simulator].
type Tick struct {
	// State is from before the step. Action is as the controller gave it, before any clamping.
	State, Action []float64
}

// Trajectory decodes the trajectory of the episode with this index in a trial's result.
func Trajectory(res *sandbox.Result, episode int) ([]Tick, error) {
	if res.Trial == nil || episode < 0 || episode >= min(len(res.Trial.Episodes), len(res.Artifacts)) {
		return nil, fmt.Errorf("trial: the result has no episode with the index %d", episode)
	}
	content := res.Artifacts[episode].Content
	count := res.Trial.Episodes[episode].Ticks
	// A trajectory has a row of little-endian float64 for each tick: the state, and then the action.
	states := len(res.Trial.Simulator.State)
	width := states + len(res.Trial.Simulator.Action)
	if width == 0 || len(content)%(8*width) != 0 || len(content)/(8*width) != count {
		return nil, fmt.Errorf("trial: %d bytes are not %d rows of %d numbers", len(content), count, width)
	}
	numbers := make([]float64, count*width)
	if _, err := binary.Decode(content, binary.LittleEndian, numbers); err != nil {
		return nil, fmt.Errorf("trial: %w", err)
	}
	ticks := make([]Tick, count)
	for i := range ticks {
		row := numbers[i*width:]
		// The capacities are cut, so that appending to one slice cannot overwrite the next.
		ticks[i] = Tick{State: row[:states:states], Action: row[states:width:width]}
	}
	return ticks, nil
}
