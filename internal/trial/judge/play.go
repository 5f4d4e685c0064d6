package judge

import (
	"bytes"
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

// AnswerTimeout returns how long a trial's controller has for one answer. The default is a second.
func AnswerTimeout(trial *sandbox.Trial) time.Duration {
	return cmp.Or(time.Duration(trial.AnswerTimeoutMillis())*time.Millisecond, time.Second)
}

// Check refuses scenarios that the simulator does not take, or whose trajectories would together have
// more than room bytes.
func (s *Simulator) Check(ctx context.Context, scenarios []sandbox.Scenario, room int64) error {
	in, err := s.instantiate(ctx)
	if err != nil {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the simulator %s: %w", s.Name, err)
	}
	defer in.close()
	// One instance checks every scenario, so its default parameters are put back before each.
	defaults := bytes.Clone(in.view(0, len(s.Parameters)))
	left := room
	for i, scenario := range scenarios {
		copy(in.view(0, len(s.Parameters)), defaults)
		ticks, err := s.reset(in, scenario)
		if err != nil || ticks <= 0 {
			return sandbox.Refuse(sandbox.ReasonRequest, "the simulator %s does not take the values of scenario %d", s.Name, i+1)
		}
		left -= int64(ticks) * int64(s.rowBytes())
		if left < 0 {
			return sandbox.Refuse(sandbox.ReasonRequest,
				"scenario %d would take the trajectories past the file size limit of %s: send fewer in one trial", i+1, size.Format(room))
		}
	}
	return nil
}

// rowBytes is the size of one tick in a trajectory: the state and then the action, as float64.
func (s *Simulator) rowBytes() int { return 8 * (len(s.State) + len(s.Action)) }

// reset sets the scenario's parameters and starts an episode. It returns the episode's length, which is
// not positive if the simulator rejects the parameters.
func (s *Simulator) reset(in *instance, scenario sandbox.Scenario) (ticks int32, _ error) {
	for i, name := range s.Parameters {
		if value, ok := scenario[name]; ok {
			in.set(i, withoutNegativeZero(value))
		}
	}
	return in.call(in.module.ExportedFunction("reset"))
}

// withoutNegativeZero turns -0 into 0. JSON may not keep the sign, so a record must not depend on it.
func withoutNegativeZero(x float64) float64 {
	if x == 0 {
		return 0
	}
	return x
}

// A Game is one episode in progress. Until it is over, show the controller [Game.Observation], and pass
// its answer to [Game.Act], or its failure to [Game.Fault]. It is not safe for concurrent use.
type Game struct {
	simulator *Simulator
	instance  *instance
	// ticks is the length of a completed episode.
	ticks       int
	episode     sandbox.Episode
	trajectory  []byte
	observation []float64
	// err is a failure of the simulator itself.
	err error
}

// Start begins an episode in a new instance of the simulator. The scenario must have passed
// [Simulator.Check]. The caller must call [Game.End].
func (s *Simulator) Start(ctx context.Context, scenario sandbox.Scenario) (*Game, error) {
	in, err := s.instantiate(ctx)
	if err != nil {
		return nil, err
	}
	ticks, err := s.reset(in, scenario)
	if err != nil || ticks <= 0 {
		in.close()
		return nil, fmt.Errorf("the simulator %s did not start a scenario that it had taken", s.Name)
	}
	return &Game{
		simulator:   s,
		instance:    in,
		ticks:       int(ticks),
		observation: make([]float64, len(s.Observation)),
	}, nil
}

// Over reports whether the episode has ended.
func (g *Game) Over() bool { return g.episode.Ending != 0 || g.err != nil }

// Observation returns all that the controller may be shown. The next call overwrites the slice.
func (g *Game) Observation() []float64 {
	from := len(g.simulator.Parameters) + len(g.simulator.Action) + len(g.simulator.State)
	for i := range g.observation {
		g.observation[i] = g.instance.get(from + i)
	}
	return g.observation
}

// Act records the state and the action, and advances one tick. An action of the wrong length, or with a
// number that is not finite, is a fault.
func (g *Game) Act(action []float64) {
	if g.Over() {
		return
	}
	s := g.simulator
	in := g.instance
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
		in.set(from+i, value)
	}
	g.trajectory = append(g.trajectory, in.view(from+len(action), len(s.State))...)
	g.trajectory = append(g.trajectory, in.view(from, len(action))...)
	var ok int32
	ok, g.err = in.call(in.step)
	g.episode.Ticks++
	if ok == 0 {
		g.episode.Ending = sandbox.EndingFailed
	} else if g.episode.Ticks == g.ticks {
		g.episode.Ending = sandbox.EndingCompleted
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// Fault ends the episode, unless it is over, with the controller to blame.
func (g *Game) Fault(problem string) {
	if !g.Over() {
		g.episode.Ending = sandbox.EndingFaulted
		g.episode.Problem = result.Clip(problem, result.MaxProblem)
	}
}

// End frees the game, and returns what happened. An error means that the simulator failed, and not the
// controller.
func (g *Game) End() (episode sandbox.Episode, trajectory []byte, _ error) {
	defer g.instance.close()
	g.Fault("it ended before the episode did")
	s := g.simulator
	if g.err == nil {
		g.episode.Score = withoutNegativeZero(g.instance.get(len(s.Parameters) + len(s.Action) + len(s.State) + len(s.Observation)))
	}
	if g.err != nil || !finite(g.episode.Score) {
		return episode, nil, fmt.Errorf("the simulator %s failed at tick %d, or its score is not finite", g.simulator.Name, g.episode.Ticks)
	}
	g.episode.Fingerprint = record.Hash(g.trajectory)
	return g.episode, g.trajectory, nil
}
