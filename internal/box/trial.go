package box

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// simulators has the box's judge load each of the image's simulators, and returns their descriptions.
func (in *instance) simulators(ctx context.Context) (all []sandbox.Simulator, _ error) {
	ctx, cancel := context.WithTimeout(ctx, helloTime) // The judge may have to compile them.
	defer cancel()
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := in.ensureRunning(ctx); err != nil {
		return nil, err
	}
	m, err := in.conn.roundTrip(ctx, &protocol.Message{Kind: protocol.Simulators}, nil)
	if err != nil {
		return nil, err
	}
	if m.Kind == protocol.Refused {
		return nil, fmt.Errorf("%.1000q", m.Detail)
	}
	err = json.Unmarshal(m.Blob(0), &all)
	return all, err
}

// A trial gathers the episodes of one call.
type trial struct {
	*sandbox.Trial
	simulator sandbox.Simulator
	episodes  result.Episodes
	played    int
	// room is how many more bytes of trajectories the call may return.
	room int64
}

// newTrial returns nil if the call is not a trial.
func (p *Pool) newTrial(asked *sandbox.Trial) *trial {
	if asked == nil {
		return nil
	}
	t := &trial{Trial: asked, room: p.config.Limits.FileBytes}
	i := slices.IndexFunc(p.description.Simulators, func(s sandbox.Simulator) bool { return s.Name == asked.Simulator })
	if i >= 0 {
		t.simulator = p.description.Simulators[i]
	}
	return t
}

// encode adds the trial to its Exec message.
func (t *trial) encode(m *protocol.Message) {
	m.Language = t.Language
	m.Blobs = [][]byte{[]byte(t.Controller)}
	m.Trial = &protocol.Trial{
		Simulator:           t.Simulator,
		Observation:         t.simulator.Observation,
		AnswerTimeoutMillis: t.AnswerTimeoutMillis(),
		Room:                t.room,
	}
	for _, scenario := range t.Scenarios {
		text, _ := json.Marshal(scenario) // This cannot fail, since a checked scenario's numbers are finite.
		m.Blobs = append(m.Blobs, text)
	}
}

// add takes the next episode, if it agrees with its trajectory.
func (t *trial) add(m *protocol.Message) error {
	if m.Episode == nil || t.played == len(t.Scenarios) {
		return errProtocol
	}
	episode := *m.Episode
	trajectory := m.Blob(0)
	row := 8 * (len(t.simulator.State) + len(t.simulator.Action))
	faulted := episode.Ending == sandbox.EndingFaulted
	t.room -= int64(len(trajectory))
	knownEnding := episode.Ending >= sandbox.EndingCompleted && episode.Ending <= sandbox.EndingFaulted
	// A fault, and only a fault, has a problem. Only a fault can come before the first tick.
	endingFits := faulted == (episode.Problem != "") && (faulted || episode.Ticks != 0)
	// Ticks is bounded first, so that the product cannot overflow.
	ticksFit := episode.Ticks >= 0 && episode.Ticks <= len(trajectory) && episode.Ticks*row == len(trajectory)
	if !knownEnding || !endingFits || !ticksFit || t.room < 0 || episode.Fingerprint != record.Hash(trajectory) {
		return errProtocol
	}
	// An honest box has already clipped the problem. This looser limit avoids clipping it twice.
	episode.Problem = result.Clip(episode.Problem, 2*result.MaxProblem)
	t.played++
	t.episodes.Add(episode, trajectory)
	return nil
}

// finish adds the episodes to a result. A nil trial leaves the result as it is.
func (t *trial) finish(done sandbox.Execution) sandbox.Execution {
	if t == nil {
		return done
	}
	return t.episodes.Finish(t.simulator, done)
}
