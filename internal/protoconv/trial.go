package protoconv

import (
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func encodeTrial(t *sandbox.Trial) *pb.Trial {
	return &pb.Trial{
		Simulator:       t.Simulator,
		Controller:      &pb.Code{Language: pb.Language(t.Language), Source: t.Controller},
		Scenarios:       Map(t.Scenarios, func(s sandbox.Scenario) *pb.Scenario { return &pb.Scenario{Parameters: s} }),
		AnswerTimeoutMs: uint32(t.AnswerTimeoutMillis()),
	}
}

func decodeTrial(msg *pb.Trial) *sandbox.Trial {
	if msg == nil {
		return nil
	}
	return &sandbox.Trial{
		Simulator:     msg.GetSimulator(),
		Language:      sandbox.Language(msg.GetController().GetLanguage()),
		Controller:    msg.GetController().GetSource(),
		Scenarios:     Map(msg.GetScenarios(), func(s *pb.Scenario) sandbox.Scenario { return s.GetParameters() }),
		AnswerTimeout: time.Duration(msg.GetAnswerTimeoutMs()) * time.Millisecond,
	}
}

func encodeTrialResult(t *sandbox.TrialResult) *pb.TrialResult {
	if t == nil {
		return nil
	}
	return &pb.TrialResult{Simulator: encodeSimulator(t.Simulator), Episodes: Map(t.Episodes, encodeEpisode)}
}

func encodeEpisode(e sandbox.Episode) *pb.Episode {
	return &pb.Episode{
		Ending:      pb.Ending(e.Ending),
		Ticks:       uint32(e.Ticks),
		Score:       e.Score,
		Fingerprint: e.Fingerprint,
		Problem:     e.Problem,
	}
}

func decodeTrialResult(msg *pb.TrialResult) *sandbox.TrialResult {
	if msg == nil {
		return nil
	}
	return &sandbox.TrialResult{
		Simulator: decodeSimulator(msg.GetSimulator()),
		Episodes:  Map(msg.GetEpisodes(), decodeEpisode),
	}
}

func decodeEpisode(e *pb.Episode) sandbox.Episode {
	return sandbox.Episode{
		Ending:      sandbox.Ending(e.GetEnding()),
		Ticks:       int(e.GetTicks()),
		Score:       e.GetScore(),
		Fingerprint: e.GetFingerprint(),
		Problem:     e.GetProblem(),
	}
}

func encodeSimulator(s sandbox.Simulator) *pb.Simulator {
	return &pb.Simulator{
		Name:        s.Name,
		Sha256:      s.SHA256,
		Parameters:  s.Parameters,
		State:       s.State,
		Observation: s.Observation,
		Action:      s.Action,
		TickUs:      s.Tick.Microseconds(),
	}
}

func decodeSimulator(msg *pb.Simulator) sandbox.Simulator {
	return sandbox.Simulator{
		Name:        msg.GetName(),
		SHA256:      msg.GetSha256(),
		Parameters:  msg.GetParameters(),
		State:       msg.GetState(),
		Observation: msg.GetObservation(),
		Action:      msg.GetAction(),
		Tick:        time.Duration(msg.GetTickUs()) * time.Microsecond,
	}
}

func encodeDeterministic(d *sandbox.Deterministic) *pb.Deterministic {
	if d == nil {
		return nil
	}
	return &pb.Deterministic{Seed: d.Seed, ClockMs: d.ClockMillis}
}

func decodeDeterministic(msg *pb.Deterministic) *sandbox.Deterministic {
	if msg == nil {
		return nil
	}
	return &sandbox.Deterministic{Seed: msg.GetSeed(), ClockMillis: msg.GetClockMs()}
}
