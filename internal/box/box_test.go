package box

import (
	"context"
	"net"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// subverted is a box whose supervisor has been taken over, which no real guest can be made to do.
type subverted struct{ net.Conn }

func (subverted) Pause(context.Context) error          { return nil }
func (subverted) Resume(context.Context) error         { return nil }
func (subverted) ExitStatus(context.Context) Exit      { return Exit{} }
func (subverted) Keep(context.Context) (string, error) { return "kept", nil }
func (s subverted) Detach()                            { _ = s.Close() }
func (s subverted) Destroy()                           { _ = s.Close() }

// script makes boxes that answer each request with the next frames.
type script [][]protocol.Message

func (s script) Create(context.Context) (Box, error) {
	host, guest := net.Pipe()
	go func() {
		in, out := protocol.NewReader(guest), protocol.NewWriter(guest)
		in.Bound(sandbox.Limits{}.WithDefaults())
		for _, answers := range s {
			_, _ = in.Read()
			for _, m := range answers {
				_ = out.Write(&m)
			}
		}
	}()
	return subverted{host}, nil
}

func (script) Attach(context.Context, string) (Box, error) { return nil, sandbox.ErrSandboxGone }
func (script) Discard(context.Context, string) error       { return nil }

type backend struct{ *Pool }

func (b backend) Describe() sandbox.Description {
	return sandbox.Description{Isolation: sandbox.IsolationContainer, Languages: languages, Projects: true, Simulators: b.description.Simulators, Limits: b.config.Limits}
}

func (b backend) Close() error { return nil }

func TestTheHostBelievesOnlyWhatACallCouldHaveMade(t *testing.T) {
	const call = 2
	done := protocol.Message{Kind: protocol.Done, ID: call, Outcome: sandbox.OutcomeOK}
	step, artifact := protocol.Message{Kind: protocol.Step, ID: call}, protocol.Message{Kind: protocol.Artifact, ID: call}
	for name, frames := range map[string][]protocol.Message{
		"":                          {step, artifact, done},
		"another call's answer":     {{Kind: protocol.Done, ID: 1, Outcome: sandbox.OutcomeOK}},
		"an unknown outcome":        {{Kind: protocol.Done, ID: call, Outcome: 99}},
		"a refusal after output":    {{Kind: protocol.Stdout, ID: call}, {Kind: protocol.Refused, ID: call}},
		"a step too many":           {step, step, done},
		"an artifact too many":      {artifact, artifact, done},
		"an artifact too large":     {{Kind: protocol.Artifact, ID: call, Blobs: [][]byte{make([]byte, 11)}}, done},
		"a display that is no type": {{Kind: protocol.Display, ID: call, Blobs: [][]byte{[]byte("\xff")}}, done},
		"changes to a fresh run":    {{Kind: protocol.Changes, ID: call}, done},
		"a request of its own":      {{Kind: protocol.Exec, ID: call}, done},
	} {
		limits := sandbox.Limits{FileBytes: 10}.WithDefaults()
		pool := NewPool(script{{{Kind: protocol.Done, ID: 1}}, frames}, Config{Boxes: sandbox.Boxes{MaxBoxes: 1, Limits: limits}})
		res, err := run.NewProvider(backend{pool}).Sandbox.Run(t.Context(), sandbox.Request{Project: &sandbox.Project{Steps: []string{"a"}, Artifacts: []string{"b"}}})
		if want := map[bool]sandbox.Outcome{true: sandbox.OutcomeOK, false: sandbox.OutcomeLost}[name == ""]; err != nil || res.Outcome != want {
			t.Errorf("%q gave %s, %v", name, res.Outcome, err)
		}
		pool.Close()
	}
}

func TestTheHostBelievesOnlyEpisodesThatAddUp(t *testing.T) {
	const call, row = 2, 16
	done := protocol.Message{Kind: protocol.Done, ID: call, Outcome: sandbox.OutcomeOK}
	episode := func(ending sandbox.Ending, ticks, bytes, hashed int) protocol.Message {
		return protocol.Message{
			Kind: protocol.Episode, ID: call, Blobs: [][]byte{make([]byte, bytes)},
			Episode: &sandbox.Episode{Ending: ending, Ticks: ticks, Fingerprint: record.Hash(make([]byte, hashed))},
		}
	}
	good := episode(sandbox.EndingCompleted, 1, row, row)
	for name, frames := range map[string][]protocol.Message{
		"":                        {good, done},
		"too few":                 {done},
		"too many":                {good, good, done},
		"an empty frame":          {{Kind: protocol.Episode, ID: call}, done},
		"an unknown ending":       {episode(9, 1, row, row), done},
		"a fault with no problem": {episode(sandbox.EndingFaulted, 1, row, row), done},
		"more ticks than rows":    {episode(sandbox.EndingCompleted, 2, row, row), done},
		"another's fingerprint":   {episode(sandbox.EndingCompleted, 1, row, 0), done},
		"too long a trajectory":   {episode(sandbox.EndingCompleted, 3, 3*row, 3*row), done},
		"a refusal after one":     {good, {Kind: protocol.Refused, ID: call, Problem: protocol.BadScenario}},
	} {
		limits := sandbox.Limits{FileBytes: 2 * row}.WithDefaults()
		pool := NewPool(script{{{Kind: protocol.Done, ID: 1}}, frames}, Config{Boxes: sandbox.Boxes{MaxBoxes: 1, Limits: limits}})
		pool.description.Simulators = []sandbox.Simulator{{Name: "s", State: []string{"x"}, Action: []string{"u"}}}
		trial := &sandbox.Trial{Simulator: "s", Language: sandbox.LanguagePython, Scenarios: []sandbox.Scenario{nil}}
		res, err := run.NewProvider(backend{pool}).Sandbox.Run(t.Context(), sandbox.Request{Trial: trial})
		if err != nil || (res.Outcome == sandbox.OutcomeOK) != (name == "") || (res.Outcome == sandbox.OutcomeLost) == (name == "") {
			t.Errorf("%q gave %s, %v", name, res.Outcome, err)
		}
		pool.Close()
	}
}

func TestASlowJudgeCanStillRefuse(t *testing.T) {
	const call = 2
	frames := []protocol.Message{
		{Kind: protocol.Waiting, ID: call},
		{Kind: protocol.Computing, ID: call},
		{Kind: protocol.Refused, ID: call, Problem: protocol.BadScenario, Detail: "out of range"},
	}
	pool := NewPool(script{{{Kind: protocol.Done, ID: 1}}, frames}, Config{Boxes: sandbox.Boxes{MaxBoxes: 1, Limits: sandbox.Limits{}.WithDefaults()}})
	defer pool.Close()
	pool.description.Simulators = []sandbox.Simulator{{Name: "s"}}
	trial := &sandbox.Trial{Simulator: "s", Language: sandbox.LanguagePython, Scenarios: []sandbox.Scenario{nil}}
	_, err := run.NewProvider(backend{pool}).Sandbox.Run(t.Context(), sandbox.Request{Trial: trial})
	wantRefusal(t, err, sandbox.ReasonRequest, "out of range")
}
