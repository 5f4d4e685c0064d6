package judge

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const maxProblem = 2048

// AnswerTimeout is a trial's time limit for one answer, with its default.
func AnswerTimeout(trial *sandbox.Trial) time.Duration {
	return cmp.Or(time.Duration(trial.AnswerTimeoutMillis())*time.Millisecond, time.Second)
}

// Check refuses scenarios that the simulator does not take, or whose trajectories would not fit in room.
func (s *Simulator) Check(ctx context.Context, scenarios []sandbox.Scenario, room int64) error {
	p, err := s.instantiate(ctx)
	if err != nil {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the simulator %s: %w", s.Name, err)
	}
	defer p.close()
	defaults, left := append([]byte{}, p.view(0, len(s.Parameters))...), room
	for i, scenario := range scenarios {
		copy(p.view(0, len(s.Parameters)), defaults)
		ticks, err := s.reset(p, scenario)
		if err != nil || ticks <= 0 {
			return sandbox.Refuse(sandbox.ReasonRequest, "the simulator %s does not take the values of scenario %d", s.Name, i+1)
		}
		if left -= int64(ticks) * int64(s.rowBytes()); left < 0 {
			return sandbox.Refuse(sandbox.ReasonRequest,
				"scenario %d would take the trajectories past the file size limit of %s: send fewer in one trial", i+1, size.Format(room))
		}
	}
	return nil
}

func (s *Simulator) rowBytes() int { return 8 * (len(s.State) + len(s.Action)) }

func (s *Simulator) reset(p *plant, scenario sandbox.Scenario) (ticks int32, _ error) {
	for i, name := range s.Parameters {
		if value, ok := scenario[name]; ok {
			p.set(i, withoutNegativeZero(value))
		}
	}
	return p.call(p.module.ExportedFunction("reset"))
}

// A record cannot tell the two zeros apart, since JSON may not.
func withoutNegativeZero(x float64) float64 {
	if x == 0 {
		return 0
	}
	return x
}

// A Game is one episode in progress. Until it is over, show the controller its Observation, and
// pass on the answer to Act, or its failure to Fault.
type Game struct {
	of          *Simulator
	plant       *plant
	ticks       int
	episode     sandbox.Episode
	trajectory  []byte
	observation []float64
	err         error
}

// Start begins an episode of a checked scenario, in an instance of its own. Call [Game.End].
func (s *Simulator) Start(ctx context.Context, scenario sandbox.Scenario) (*Game, error) {
	p, err := s.instantiate(ctx)
	if err != nil {
		return nil, err
	}
	ticks, err := s.reset(p, scenario)
	if err != nil || ticks <= 0 {
		p.close()
		return nil, fmt.Errorf("the simulator %s did not start a scenario that it had taken", s.Name)
	}
	return &Game{of: s, plant: p, ticks: int(ticks), observation: make([]float64, len(s.Observation))}, nil
}

// Over reports whether the episode has ended.
func (g *Game) Over() bool { return g.episode.Ending != 0 || g.err != nil }

// Observation is all that the controller may be shown. The next call overwrites it.
func (g *Game) Observation() []float64 {
	from := len(g.of.Parameters) + len(g.of.Action) + len(g.of.State)
	for i := range g.observation {
		g.observation[i] = g.plant.get(from + i)
	}
	return g.observation
}

// Act records the state and the action, and advances one tick. What is no action is a fault.
func (g *Game) Act(action []float64) {
	if g.Over() {
		return
	}
	s, p := g.of, g.plant
	if len(action) != len(s.Action) {
		g.Fault(fmt.Sprintf("it answered with %d numbers, not %d", len(action), len(s.Action)))
		return
	}
	from := len(s.Parameters)
	for i, value := range action {
		if !finite(value) {
			g.Fault(fmt.Sprintf("its %s is %v, not a finite number", s.Action[i], value))
			return
		}
		p.set(from+i, value)
	}
	g.trajectory = append(append(g.trajectory, p.view(from+len(action), len(s.State))...), p.view(from, len(action))...)
	var ok int32
	ok, g.err = p.call(p.step)
	if g.episode.Ticks++; ok == 0 {
		g.episode.Ending = sandbox.EndingFailed
	} else if g.episode.Ticks == g.ticks {
		g.episode.Ending = sandbox.EndingCompleted
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// Fault ends the episode, unless it is over, with the controller to blame.
func (g *Game) Fault(problem string) {
	if !g.Over() {
		g.episode.Ending, g.episode.Problem = sandbox.EndingFaulted, result.Clip(problem, maxProblem)
	}
}

// End frees the game, and returns what happened. Its error is the simulator's fault.
func (g *Game) End() (episode sandbox.Episode, trajectory []byte, _ error) {
	defer g.plant.close()
	g.Fault("it ended before the episode did")
	if s := g.of; g.err == nil {
		g.episode.Score = withoutNegativeZero(g.plant.get(len(s.Parameters) + len(s.Action) + len(s.State) + len(s.Observation)))
	}
	if g.err != nil || !finite(g.episode.Score) {
		return episode, nil, fmt.Errorf("the simulator %s failed at tick %d, or its score is not finite", g.of.Name, g.episode.Ticks)
	}
	g.episode.Fingerprint = record.Hash(g.trajectory)
	return g.episode, g.trajectory, nil
}
