package record

import (
	"maps"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func trialSection(t *sandbox.Trial) sandbox.Section {
	return section("request.trial", func(f fields) fields {
		f = f.text(t.Simulator).number(int64(t.Language)).hash([]byte(t.Controller)).number(t.AnswerTimeoutMillis())
		return list(f, t.Scenarios, func(f fields, scenario sandbox.Scenario) fields {
			names := slices.Sorted(maps.Keys(scenario))
			return list(f, names, func(f fields, name string) fields { return f.text(name).real(scenario[name]) })
		})
	})
}

func trialResultSection(t *sandbox.TrialResult) sandbox.Section {
	return section("result.trial", func(f fields) fields {
		s := &t.Simulator
		f = f.text(s.Name).text(s.SHA256)
		for _, names := range [][]string{s.Parameters, s.State, s.Observation, s.Action} {
			f = list(f, names, fields.text)
		}
		f = f.number(s.Tick.Microseconds())
		return list(f, t.Episodes, func(f fields, e sandbox.Episode) fields {
			return f.number(int64(e.Ending)).count(e.Ticks).real(e.Score).text(e.Fingerprint).text(e.Problem)
		})
	})
}
