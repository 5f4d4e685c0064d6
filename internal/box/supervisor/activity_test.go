//go:build linux

package supervisor

import (
	"strings"
	"testing"
	"time"
)

func TestActivityIsReadPastAMisleadingName(t *testing.T) {
	var a activity
	a.add("7 (x) R 1 1 1 (y) S 1 7 7 0 -1 4194304 90 0 0 0 11 22 3 4 20 0 1 0 100\n")
	if a.runnable || a.ticks != 40 {
		t.Errorf("got %+v", a)
	}
	later := activity{at: a.at.Add(time.Second), ticks: a.ticks + 5}
	if later.computingSince(a) {
		t.Error("a twentieth of a processor counts as computing")
	}
	if later.ticks += 50; !later.computingSince(a) {
		t.Error("half a processor counts as waiting")
	}
}

func FuzzActivity(f *testing.F) {
	f.Add("7 (node) R 1 7 7 0 -1 0 0 0 0 0 1 2 3 4")
	f.Fuzz(func(t *testing.T, stat string) {
		var a activity
		if a.add(stat); a.runnable && !strings.Contains(stat, "R") {
			t.Errorf("%q is runnable", stat)
		}
	})
}
