package wasm_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const restless = `console.time();
var log = (what) => console.log(what, Date.now(), performance.now(), Math.random(), crypto.randomUUID(), require("crypto").randomInt(1e9));
for (let i = 0; i < 9; i++) setTimeout(log, Math.random() * 50, i);
for (const end = Date.now() + 25; Date.now() < end;);
await require("timers/promises").setTimeout(86_400_000);
require("fs").writeFileSync("out", "");
console.timeEnd();
log(["in", "out"].map((name) => require("fs").statSync(name).mtimeMs));
new Date().toISOString()`

func fixed(code string, seed uint64) sandbox.Request {
	req := JS(code)
	req.Files, req.Deterministic = []sandbox.File{{Path: "in"}}, &sandbox.Deterministic{Seed: seed, ClockMillis: 1e12}
	return req
}

func TestADeterministicCellRepeats(t *testing.T) {
	digest := func(runner sandbox.Runner, seed uint64) string {
		res := Must(runner.Run(t.Context(), fixed(restless, seed)))
		if !strings.HasPrefix(res.Value, "'2001-09-10T01:46:40") {
			t.Fatalf("got %s, %+v", res.Value, res.Error)
		}
		return record.ResultSHA256(res.Record)
	}
	provider, another := Wasm(t, wasm.Config{}), Wasm(t, wasm.Config{})
	if first := digest(provider.Sandbox, 1); first != digest(another.Sandbox, 1) || first == digest(provider.Sandbox, 2) {
		t.Error("the seed does not decide a fresh run")
	}
	awake, sleepy := Session(t, provider), Session(t, another)
	for range 2 {
		if Must(0, sleepy.Sleep(t.Context())); digest(awake, 1) != digest(sleepy, 1) {
			t.Error("two sessions differ")
		}
	}
}

func TestASeedLastsForOneCell(t *testing.T) {
	provider, seen := Wasm(t, wasm.Config{}), map[string]bool{}
	const draw = "Math.random() + crypto.randomUUID()"
	for range 2 {
		session := Session(t, provider)
		seen[Must(session.Run(t.Context(), fixed(draw, 1))).Value] = true
		seen[Must(session.Run(t.Context(), fixed(draw, 1))).Value] = true
		seen[Value(t, session, "Math.random()")], seen[Value(t, session, "crypto.randomUUID()")] = true, true
	}
	if len(seen) != 6 {
		t.Error("got", seen)
	}
}

func TestADeterministicCellHasARealDeadline(t *testing.T) {
	provider, req := Wasm(t, wasm.Config{}), fixed("setInterval(() => {}, 1e9)", 1)
	req.Timeout = 50 * time.Millisecond
	if res := Must(provider.Sandbox.Run(t.Context(), req)); !res.TimedOut() {
		t.Errorf("got %+v", res)
	}
	req.Grants = []string{"api"}
	_, err := provider.Sandbox.Run(t.Context(), req)
	Refused(t, err, sandbox.ReasonRequest, "without grants")
}

func TestAFixedClockLastsForOneCell(t *testing.T) {
	session := Session(t, Wasm(t, wasm.Config{}))
	const nap = "var from = performance.now(); await new Promise((done) => setTimeout(done, 20)); [from < 1, performance.now() - from > 19]"
	future := fixed(nap, 1)
	future.Deterministic.ClockMillis = 7e12
	for range 2 {
		if first, then := Must(session.Run(t.Context(), future)).Value, Value(t, session, nap); first != "[ true, true ]" || !strings.HasSuffix(then, "true ]") {
			t.Error("got", first, then)
		}
	}
}
