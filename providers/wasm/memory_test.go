package wasm_test

import (
	"fmt"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/memstore"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func TestAHeapAtItsLimitCanStillBeFreed(t *testing.T) {
	provider := Wasm(t, wasm.Config{Limits: sandbox.Limits{MemoryBytes: 16 << 20}})
	for name, link := range map[string]string{"a list": "", "a cycle": "hog.push(hog);"} {
		session := Session(t, provider)
		Value(t, session, "var hog = [], last = null;"+link)
		// Ever smaller cells take what room is left.
		for _, count := range []int{20000, 2000, 200, 20, 1} {
			grow := JS(fmt.Sprintf("for (let i = 0; i < %d; i++) hog[1] = { next: hog[1] }", count))
			for cells := 0; Must(session.Run(t.Context(), grow)).Outcome == sandbox.OutcomeOK; cells++ {
				if cells > 1000 {
					t.Fatal(name, "never filled the heap")
				}
			}
		}
		Value(t, session, "for (let next = hog[1]; next; ) [next.next, next] = [null, next.next]; hog = null")
		Value(t, session, "new Uint8Array(4 << 20).length")
	}
}

func TestALargeStateSurvivesEveryWayOfKeepingIt(t *testing.T) {
	store := memstore.New()
	provider := Wasm(t, wasm.Config{})
	session, _, err := Manager(t, provider, sessions.Config{Store: store}).Open(t.Context(), sessions.Options{})
	Must(0, err)
	const fingerprint = "[data[0], data[5 << 20], data.at(-1), require('fs').readFileSync('log', 'utf8'), /cell-\\d+/.exec(new Error().stack)].join()"
	Value(t, session, "var data = new Uint8Array(24 << 20), append = (text) => require('fs').appendFileSync('log', text)")
	cells, log := 1, ""
	// All of it, then a little, and then a part so often that the patches are compacted.
	for i, end := range []int{24 << 20, 1, 6 << 20, 6 << 20, 6 << 20, 6 << 20, 6 << 20} {
		value := i + 1
		Value(t, session, fmt.Sprintf("data.fill(%d, 0, %d); append('%d'); append('.'); 0", value, end, value))
		if res := Must(session.Run(t.Context(), JS("data.fill(99); append('undone'); new ArrayBuffer(1 << 30)"))); !res.State.RolledBack {
			t.Fatalf("got %s with %+v", res.Outcome, res.State)
		}
		if i%2 == 0 {
			Must(0, session.Sleep(t.Context()))
		}
		cells, log = cells+3, fmt.Sprint(log, value, ".")
		middle := value
		if end == 1 {
			middle = 1
		}
		if got, want := Value(t, session, fingerprint), fmt.Sprintf("'%d,%d,1,%s,cell-%d'", value, middle, log, cells); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
