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

// simulators has the box's judge load each that the image has.
func (in *instance) simulators(ctx context.Context) (all []sandbox.Simulator, _ error) {
	ctx, cancel := context.WithTimeout(ctx, helloTime) // It may have to compile them.
	defer cancel()
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := in.wake(ctx); err != nil {
		return nil, err
	}
	m, err := in.conn.ask(ctx, &protocol.Message{Kind: protocol.Simulators}, nil)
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
	// room is what is left for trajectories.
	room int64
}

// newTrial returns nil if the call is none.
func (p *Pool) newTrial(asked *sandbox.Trial) *trial {
	if asked == nil {
		return nil
	}
	t := &trial{Trial: asked, room: p.config.Limits.FileBytes}
	if i := slices.IndexFunc(p.description.Simulators, func(s sandbox.Simulator) bool { return s.Name == asked.Simulator }); i >= 0 {
		t.simulator = p.description.Simulators[i]
	}
	return t
}

func (t *trial) encode(m *protocol.Message) {
	m.Language, m.Blobs = t.Language, [][]byte{[]byte(t.Controller)}
	m.Trial = &protocol.Trial{Simulator: t.Simulator, Observation: t.simulator.Observation, AnswerTimeoutMillis: t.AnswerTimeoutMillis(), Room: t.room}
	for _, scenario := range t.Scenarios {
		text, _ := json.Marshal(scenario) // Its numbers are finite.
		m.Blobs = append(m.Blobs, text)
	}
}

func (t *trial) add(m *protocol.Message) error {
	if m.Episode == nil || t.played == len(t.Scenarios) {
		return errOutOfTurn
	}
	episode, trajectory := *m.Episode, m.Blob(0)
	row := 8 * (len(t.simulator.State) + len(t.simulator.Action))
	faulted := episode.Ending == sandbox.EndingFaulted
	t.room -= int64(len(trajectory))
	switch {
	case episode.Ending < sandbox.EndingCompleted || episode.Ending > sandbox.EndingFaulted,
		faulted == (episode.Problem == ""), !faulted && episode.Ticks == 0,
		t.room < 0, episode.Ticks < 0 || episode.Ticks > len(trajectory) || episode.Ticks*row != len(trajectory),
		episode.Fingerprint != record.Hash(trajectory):
		return errOutOfTurn
	}
	episode.Problem = result.Clip(episode.Problem, 2*protocol.MaxProblem) // Beyond what the box's own cut leaves.
	t.played++
	t.episodes.Add(episode, trajectory)
	return nil
}

// finish adds the episodes, if there is a trial.
func (t *trial) finish(done sandbox.Execution) sandbox.Execution {
	if t == nil {
		return done
	}
	return t.episodes.Finish(t.simulator, done)
}
