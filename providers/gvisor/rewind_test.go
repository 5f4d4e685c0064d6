//go:build linux

package gvisor_test

import (
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

func TestRewinds(t *testing.T) {
	cache := NewGVisorCache(t)
	provider := start(t, cache, gvisor.Config{Boxes: noPool})

	t.Run("at random", func(t *testing.T) {
		dir := t.TempDir()
		RewindAtRandom(t, provider, func() sessions.Store { return Must(sqlite.Open(dir)) }, 1, 80)
	})

	t.Run("the variables come back, and the random numbers do not", func(t *testing.T) {
		const draw = "import random, numpy\nrandom.random(), numpy.random.rand()"
		session := Session(t, provider)
		python(t, session, makeFrame+"\n"+draw)
		state := Must(session.StoreVariables(t.Context()))
		first := python(t, session, "frame.n *= 2\nframe.to_csv('frame.csv')\n"+draw)
		Must(session.Rewind(t.Context(), sandbox.Rewind{ToSequence: state.Sequence}))
		wantFrame(t, session)
		if second := python(t, session, draw); !state.Exact || second.Value[:12] == first.Value[:12] {
			t.Errorf("got %+v, and then %s and %s", state, first.Value, second.Value)
		}
	})

	Must(0, provider.Close())
	wantNoLeftovers(t, cache)
}
