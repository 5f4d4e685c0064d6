//go:build linux

package gvisor_test

import (
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// makeGenerators makes one generator of each kind, and uses it, so that each has a state which copies could share.
const makeGenerators = `
import random, secrets, sqlite3, ssl, tempfile, uuid, duckdb, numpy as np, polars
own, modern, legacy, seeded = random.Random(), np.random.default_rng(), np.random.RandomState(), np.random.default_rng(1)
class Custom(np.random.PCG64):
    def __init__(self, needed): super().__init__()
custom, sequence = np.random.Generator(Custom(1)), np.random.SeedSequence()
others = [np.random.Generator(kind()) for kind in (np.random.MT19937, np.random.Philox, np.random.SFC64, np.random.PCG64DXSM)]
fetching = duckdb.connect()
fetching.execute('select * from range(100000)').fetchmany(3)
def draw():
    return dict(
        random=random.random(), gauss=random.gauss(), own=own.random(), secrets=secrets.token_hex(), uuid=uuid.uuid4().hex,
        numpy=np.random.random(), normal=np.random.normal(), legacy=legacy.normal(), modern=modern.random(),
        spawned=modern.spawn(1)[0].random(), seeded=seeded.random(), ssl=ssl.RAND_bytes(16).hex(), name=tempfile.mktemp(),
        sqlite=sqlite3.connect(':memory:').execute('select random()').fetchone()[0],
        custom=custom.random(), sequence=sequence.spawn(1)[0].generate_state(2), **{f'other{i}': each.random() for i, each in enumerate(others)},
        polars=polars.Series(range(10**5)).sample(4).to_list(),
    )
draw()`

const printDraws = "for name, value in draw().items(): print(name, value, flush=True)"

// wantNoRepeats takes the outputs of some copies.
func wantNoRepeats(t *testing.T, outputs ...string) {
	t.Helper()
	seen := map[string]bool{}
	for _, output := range outputs {
		if output == "" {
			t.Error("a copy printed nothing")
		}
		for line := range strings.Lines(output) {
			if seen[line] {
				t.Errorf("two copies drew %s", line)
			}
			seen[line] = true
		}
	}
}

func TestCopies(t *testing.T) {
	provider := start(t, NewGVisorCache(t), gvisor.Config{Boxes: noPool})
	manager := Manager(t, provider, sessions.Config{})
	printed := func(runner sandbox.Runner, req sandbox.Request) string {
		return Must(runner.Run(t.Context(), req)).Stdout.String()
	}
	nodeDraws := JS("console.log([Math.random(), crypto.randomUUID(), require('crypto').randomBytes(8).toString('hex')].join('\\n'))")

	t.Run("boxes of one template share no randomness", func(t *testing.T) {
		draws := Python(`import random, ssl, tempfile, numpy
print(random.random(), numpy.random.random(), ssl.RAND_bytes(8), tempfile.mktemp(), sep='\n')`)
		fresh := provider.Sandbox
		wantNoRepeats(t, printed(fresh, draws), printed(fresh, draws), printed(fresh, nodeDraws), printed(fresh, nodeDraws))
	})

	t.Run("forks have the variables, and share no randomness", func(t *testing.T) {
		parent := openSession(t, manager, "")
		python(t, parent, makeFrame+makeGenerators)
		first, second := Must(parent.Fork(t.Context(), "")), Must(parent.Fork(t.Context(), ""))
		if !first.HasSnapshot() {
			t.Error("the fork is said to lack the variables")
		}
		draws := Python(printDraws)
		wantNoRepeats(t, printed(parent, draws), printed(first, draws), printed(second, draws))
		if got := python(t, second, "len(fetching.fetchall())").Value; got != "99997" {
			t.Error("a result that was being fetched has", got)
		}
		python(t, parent, "del frame")
		Must(0, parent.Close(t.Context()))
		Must(0, first.Sleep(t.Context()))
		wantFrame(t, first)
	})

	t.Run("a call that is rolled back does not lend its randomness to the next", func(t *testing.T) {
		session := openSession(t, manager, "")
		python(t, session, makeGenerators)
		Must(0, session.Sleep(t.Context()))
		undone := Must(session.Run(t.Context(), Python(printDraws+"\nimport os; os._exit(3)")))
		if !undone.State.RolledBack || undone.ExitCode != 3 {
			t.Fatalf("got %+v and %+v", undone.State, undone.Error)
		}
		wantNoRepeats(t, undone.Stdout.String(), printed(session, Python(printDraws)))
	})

	t.Run("a Python that cannot be seeded is replaced, and its cell says so", func(t *testing.T) {
		parent := openSession(t, manager, "")
		python(t, parent, makeFrame+"\nimport ssl; del ssl.RAND_add")
		wantOnlyFiles(t, Must(parent.Fork(t.Context(), "")), "could not be seeded anew")
	})

	t.Run("sleep makes no copy, so a seed holds", func(t *testing.T) {
		session := openSession(t, manager, "")
		want := python(t, session, "import random; random.seed(7); first = random.random(); random.seed(7); first").Value
		Must(0, session.Sleep(t.Context()))
		if got := python(t, session, "random.random()").Value; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})

	t.Run("a copy replaces Node, and says so", func(t *testing.T) {
		parent := openSession(t, manager, "")
		python(t, parent, makeFrame)
		Value(t, parent, "var n = 1; Math.random() + crypto.randomUUID()")
		fork := Must(parent.Fork(t.Context(), ""))
		if fork.HasSnapshot() {
			t.Error("the fork is said to have all the variables")
		}
		res := Must(fork.Run(t.Context(), JS("typeof n")))
		if res.Value != "'undefined'" || !res.State.FreshInterpreter {
			t.Errorf("got %s with %+v", res.Value, res.State)
		}
		wantFrame(t, fork)
		wantNoRepeats(t, printed(parent, nodeDraws), printed(fork, nodeDraws))

		// A rollback would cost Node its variables, so there is none.
		Must(0, parent.Sleep(t.Context()))
		res = Must(parent.Run(t.Context(), Python("import os; os._exit(3)")))
		if res.State != (sandbox.State{FilesPersist: true}) || Value(t, parent, "n") != "1" {
			t.Errorf("got %+v", res.State)
		}
	})
}
