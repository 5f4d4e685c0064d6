package judge

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const description = `{"tickUs":500,"parameters":["n"],"action":["a"],"state":["s"],"observation":["o"]}`

// A toy is a simulator that owes nothing to Go: its description, and the bodies of its four functions.
type toy struct {
	description                   string
	describe, buffer, reset, step []byte
}

// These build WebAssembly. The buffer is at 0, so n, a, s, o and the score are 8 bytes apart.
func constant(n byte) []byte { return []byte{0x41, n} }
func get(at byte) []byte     { return []byte{0x41, at, 0x2b, 3, 0} }
func put(at byte, v ...[]byte) []byte {
	return slices.Concat(constant(at), slices.Concat(v...), []byte{0x39, 3, 0})
}
func sized(parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(binary.AppendUvarint(nil, uint64(len(content))), content...)
}

var (
	trap    = []byte{0x00}
	forever = []byte{0x03, 0x40, 0x0c, 0, 0x0b, 0x00}
)

// summer runs for n ticks, adds each action to s, shows -s, scores s, and fails when s is 0.
func summer() toy {
	return toy{
		description: description, describe: constant(48), buffer: constant(0),
		reset: append(get(0), 0xaa),
		step:  slices.Concat(put(16, get(16), get(8), []byte{0xa0}), put(24, get(16), []byte{0x9a}), put(32, get(16)), get(16), []byte{0xb0, 0x50, 0x45}),
	}
}

func (t toy) wasm() []byte {
	exports, code := slices.Concat([]byte{5}, sized([]byte("memory")), []byte{2, 0}), []byte{4}
	for i, body := range [][]byte{t.describe, t.buffer, t.reset, t.step} {
		exports = slices.Concat(exports, sized([]byte([]string{"describe", "buffer", "reset", "step"}[i])), []byte{0, byte(i)})
		code = append(code, sized([]byte{0}, body, []byte{0x0b})...)
	}
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		[]byte{1, 5, 1, 0x60, 0, 1, 0x7f}, []byte{3, 5, 4, 0, 0, 0, 0}, []byte{5, 3, 1, 0, 1},
		[]byte{7}, sized(exports), []byte{10}, sized(code),
		[]byte{11}, sized([]byte{1, 0}, constant(48), []byte{0x0b}, sized([]byte(t.description))))
}

func changed(change func(*toy)) []byte {
	t := summer()
	change(&t)
	return t.wasm()
}

func loaded(t *testing.T, module []byte) *Simulator {
	t.Helper()
	s, err := Load(t.Context(), "toy", module, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func play(ctx context.Context, s *Simulator, actions ...[]float64) (sandbox.Episode, []byte, error) {
	game, err := s.Start(ctx, sandbox.Scenario{"n": 2})
	if err != nil {
		return sandbox.Episode{}, nil, err
	}
	for _, action := range actions {
		game.Act(action)
	}
	return game.End()
}

func TestEpisodes(t *testing.T) {
	s := loaded(t, summer().wasm())
	for _, c := range []struct {
		actions [][]float64
		rows    []float64
		ending  sandbox.Ending
		score   float64
	}{
		{[][]float64{{1}, {2}, {9}}, []float64{0, 1, 1, 2}, sandbox.EndingCompleted, 3},
		{[][]float64{{1}, {-1}}, []float64{0, 1, 1, -1}, sandbox.EndingFailed, 0},
		{[][]float64{{1}}, []float64{0, 1}, sandbox.EndingFaulted, 1},
		{[][]float64{{1}, {math.NaN()}, {1}}, []float64{0, 1}, sandbox.EndingFaulted, 1},
		{[][]float64{{math.Inf(-1)}, {1}, {1}}, nil, sandbox.EndingFaulted, 0},
		{[][]float64{{}, {1}, {1}}, nil, sandbox.EndingFaulted, 0},
		{[][]float64{{1, 1}, {1}, {1}}, nil, sandbox.EndingFaulted, 0},
	} {
		want, _ := binary.Append(nil, binary.LittleEndian, c.rows)
		e, trajectory, err := play(t.Context(), s, c.actions...)
		if err != nil || e.Ending != c.ending || e.Score != c.score || e.Ticks != len(c.rows)/2 || !bytes.Equal(trajectory, want) ||
			e.Fingerprint != record.Hash(want) || (e.Problem != "") != (c.ending == sandbox.EndingFaulted) {
			t.Errorf("%v: got %+v, %x, %v", c.actions, e, trajectory, err)
		}
	}
}

func TestTheObservationIsNotTheState(t *testing.T) {
	game, err := loaded(t, summer().wasm()).Start(t.Context(), sandbox.Scenario{"n": 2})
	if err != nil {
		t.Fatal(err)
	}
	if game.Act([]float64{4}); !slices.Equal(game.Observation(), []float64{-4}) {
		t.Errorf("got %v", game.Observation())
	}
}

func TestCheck(t *testing.T) {
	s := loaded(t, summer().wasm())
	if err := s.Check(t.Context(), []sandbox.Scenario{{"n": 2}, {"n": 3}}, 80); err != nil {
		t.Error(err)
	}
	// The second must get the default, not what the first set. 1e77 traps.
	for _, second := range []sandbox.Scenario{{}, {"n": -77}, {"n": 1e77}, {"n": 77}} {
		err := s.Check(t.Context(), []sandbox.Scenario{{"n": 2}, second}, 80)
		if reason, _ := sandbox.NotDispatchedReason(err); reason != sandbox.ReasonRequest || !strings.Contains(err.Error(), "scenario 2") || strings.Contains(err.Error(), "77") {
			t.Errorf("%v: got %v", second, err)
		}
	}
}

func TestBadModules(t *testing.T) {
	saying := func(old, with string) []byte {
		return changed(func(t *toy) { t.description = strings.Replace(description, old, with, 1) })
	}
	for want, module := range map[string][]byte{
		"magic":           []byte("not a module"),
		"step() -> i32":   bytes.Replace(summer().wasm(), []byte("step"), []byte("stop"), 1),
		"unreachable":     changed(func(t *toy) { t.describe = trap }),
		"description":     changed(func(t *toy) { t.describe = constant(0x7f) }),
		"outside":         changed(func(t *toy) { t.buffer = constant(0x7f) }),
		"needs a tickUs":  saying("500", "0"),
		"unknown field":   saying("state", "states"),
		`"s" is repeated`: saying(`"s"`, `"s","s"`),
		`"__proto__"`:     saying(`"o"`, `"__proto__"`),
	} {
		if _, err := Describe(t.Context(), "toy", module); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASimulatorsFaultIsNoEpisode(t *testing.T) {
	notANumber := slices.Concat(put(32, get(16), get(16), []byte{0xa3}), constant(1))
	for _, step := range [][]byte{trap, forever, notANumber} {
		s := loaded(t, changed(func(t *toy) { t.step = step }))
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		if episode, _, err := play(ctx, s, []float64{1}, []float64{1}); err == nil {
			t.Errorf("%x: got %+v", step, episode)
		}
		cancel()
	}
}

func FuzzDescription(f *testing.F) {
	f.Add([]byte(description))
	f.Fuzz(func(t *testing.T, text []byte) {
		var s sandbox.Simulator
		if parseDescription(text, &s) != nil {
			return
		}
		names := slices.Concat(s.Parameters, s.Action, s.State, s.Observation)
		if s.Tick <= 0 || len(s.Action) == 0 || slices.Contains(names, "") || strings.ContainsAny(strings.Join(names, ""), " \"'\\\n.-") {
			t.Errorf("took %+v", s)
		}
	})
}

// The bodies are fuzzed, not the whole file, whose decoding is wazero's.
func FuzzModule(f *testing.F) {
	good := summer()
	f.Add(good.describe, good.buffer, good.reset, good.step)
	f.Fuzz(func(t *testing.T, describe, buffer, reset, step []byte) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		s, err := Load(ctx, "toy", toy{description, describe, buffer, reset, step}.wasm(), nil)
		if err != nil {
			return
		}
		defer s.Close()
		if e, trajectory, err := play(ctx, s, []float64{1}, []float64{1}); err == nil && len(trajectory) != e.Ticks*s.rowBytes() {
			t.Errorf("%d bytes for %+v", len(trajectory), e)
		}
	})
}
