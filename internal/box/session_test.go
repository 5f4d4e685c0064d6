package box

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// keptSession runs one cell in box-0, and returns the options that open the session again.
func keptSession(t *testing.T, pool *Pool) (sandbox.Instance, sandbox.StartOptions) {
	t.Helper()
	options := sandbox.StartOptions{Session: true, Linger: time.Hour}
	in := mustStart(t, pool, options)
	mustRunCell(t, in)
	saved, err := in.Save(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	options.Saved = sandbox.Saved{Box: saved.Box, Parts: map[string][]byte{"file:d/f": []byte(piece('f', "x"))}}
	return in, options
}

func detach(t *testing.T, in sandbox.Instance) {
	t.Helper()
	if err := in.(*instance).Detach(); err != nil {
		t.Fatal(err)
	}
}

func TestAKeptBoxIsAttachedToAsItWasSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{}
		first := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
		in, options := keptSession(t, first)
		detach(t, in)
		first.Close()

		second := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
		in = mustStart(t, second, options)
		var lastID uint64
		provider.with(func() { lastID = provider.boxes[0].lastID })
		mustRunCell(t, in)
		provider.wantBoxes(t, 1, 1)
		provider.with(func() {
			b := provider.boxes[0]
			if len(b.restored) > 0 || b.lastID <= lastID {
				t.Errorf("it restored %q, and used the ID %d after %d", b.restored, b.lastID, lastID)
			}
		})
	})
}

func TestAKeptBoxThatIsNotAsItWasSavedIsReplaced(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, *fakeProvider, sandbox.Instance){
		"it ran another call":  func(t *testing.T, _ *fakeProvider, in sandbox.Instance) { mustRunCell(t, in) },
		"it has another token": func(_ *testing.T, p *fakeProvider, _ sandbox.Instance) { p.with(func() { p.boxes[0].token = "other" }) },
		"it has other settings": func(_ *testing.T, p *fakeProvider, _ sandbox.Instance) {
			p.with(func() { p.attachErr = errors.New("another image") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				provider := &fakeProvider{}
				pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
				in, options := keptSession(t, pool)
				spoil(t, provider, in)
				detach(t, in)

				if got := mustRunCell(t, mustStart(t, pool, options)); got != "box-1" {
					t.Fatalf("the session ran in %s", got)
				}
				provider.wantBoxes(t, 2, 1)
				provider.with(func() {
					if got := provider.boxes[1].restored; !slices.Equal(got, []string{"d", "d/f"}) {
						t.Errorf("the new box got %q", got)
					}
				})
			})
		})
	}
}

func TestATemporaryFailureLeavesAKeptBoxAlone(t *testing.T) {
	for failure, reason := range map[error]sandbox.Reason{ErrBusy: sandbox.ReasonCapacity, ErrUnavailable: sandbox.ReasonEnvironment} {
		synctest.Test(t, func(t *testing.T) {
			provider := &fakeProvider{attachErr: failure}
			pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 2})
			in, options := keptSession(t, pool)
			detach(t, in)
			_, err := pool.Start(t.Context(), options)
			wantRefusal(t, err, reason, "finding the session's box")
			synctest.Wait()
			provider.wantBoxes(t, 1, 1)
		})
	}
}

func TestABoxThatIsTakenOverIsNeitherCountedNorDestroyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{}
		first := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
		second := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
		old, options := keptSession(t, first)
		taken := mustStart(t, second, options)
		synctest.Wait()

		mustStart(t, first, sandbox.StartOptions{})
		if _, err := runCell(t, old); !errors.Is(err, sandbox.ErrSandboxGone) {
			t.Errorf("the old host's call gave %v", err)
		}
		mustRunCell(t, taken)
		provider.wantBoxes(t, 2, 2)
	})
}

func TestOnlyAFreshRunsBoxIsReplacedWhenItEnds(t *testing.T) {
	for _, session := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			provider := &fakeProvider{}
			pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
			in := mustStart(t, pool, sandbox.StartOptions{Session: session})
			provider.with(func() { _ = provider.boxes[0].stream.Close() })
			synctest.Wait()
			name, err := runCell(t, in)
			if errors.Is(err, sandbox.ErrSandboxGone) != session || (name == "box-1") == session {
				t.Errorf("session %t: it ran in %q, with %v", session, name, err)
			}
		})
	}
}

func TestAnIdleSessionsBoxIsPausedUntilItIsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
		in, _ := keptSession(t, pool)
		wantPaused := func(want bool) {
			t.Helper()
			var paused bool
			provider.with(func() { paused = provider.boxes[0].paused })
			if paused != want {
				t.Fatalf("paused is %t", paused)
			}
		}
		advance(pool.config.PauseAfter - time.Second)
		wantPaused(false)
		advance(2 * time.Second)
		wantPaused(true)
		mustRunCell(t, in)
		wantPaused(false)
		advance(2 * pool.config.PauseAfter)
		wantPaused(true)
		detach(t, in) // Its supervisor has to run, in order to end it.
		wantPaused(false)
	})
}

func TestDiscardTakesOnlyAHandle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{}
		pool := testPool(t, provider, sandbox.IsolationContainer, sandbox.Boxes{MaxBoxes: 1})
		in, options := keptSession(t, pool)
		detach(t, in)
		name, _, _ := strings.Cut(options.Saved.Box, " ")
		_ = pool.Discard(t.Context(), name)
		provider.wantBoxes(t, 1, 1)
		_ = pool.Discard(t.Context(), options.Saved.Box)
		provider.wantBoxes(t, 1, 0)
	})
}
