package intl

import (
	"math"
	"strings"
	"testing"
)

func TestEveryListedZoneHasRules(t *testing.T) {
	if len(zones()) < 500 {
		t.Fatalf("only %d zones are listed", len(zones()))
	}
	for name := range zones() {
		if _, err := offsetAt(strings.ToUpper(name), 0); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOffsetChangesAtTheTransition(t *testing.T) {
	const spring = 1710054000 // 2024-03-10T07:00Z
	before, _ := offsetAt("America/New_York", spring-0.5)
	after, _ := offsetAt("America/New_York", spring)
	if before[0] != -5*3600 || before[2] != spring || after[0] != -4*3600 || after[1] != spring {
		t.Errorf("got %v and %v", before, after)
	}
}

func TestOnlyZonesAreLoaded(t *testing.T) {
	for _, name := range []string{"", "Local", "localtime", "posixrules", "zone.tab", "America", "../UTC"} {
		if _, err := offsetAt(name, 0); err == nil {
			t.Errorf("%q was taken for a zone", name)
		}
	}
}

func FuzzOffset(f *testing.F) {
	f.Add("asia/tokyo", 0.0)
	f.Add("Europe/London", -maxSeconds)
	f.Add("Europe/London", maxSeconds)
	f.Add("UTC", math.NaN())
	f.Fuzz(func(t *testing.T, name string, seconds float64) {
		span, err := offsetAt(name, seconds)
		if err == nil && (max(span[0], -span[0]) > 24*3600 || float64(span[1]) > seconds) {
			t.Errorf("got %v", span)
		}
	})
}
