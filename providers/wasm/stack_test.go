package wasm_test

import (
	"runtime"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

func TestAnIdleSessionKeepsNoStackFromADeepRecursion(t *testing.T) {
	provider := Must(wasm.New(t.Context(), wasm.Config{}))
	t.Cleanup(func() { _ = provider.Close() })
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const sessions, most = 8, 2 << 20
	before := live()
	for range sessions {
		Value(t, Session(t, provider), "try { (function down() { down() })() } catch {} 1")
	}
	if each := (live() - before) / sessions; each > most {
		t.Errorf("each session holds %d KiB", each>>10)
	}
}
