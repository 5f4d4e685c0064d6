package box

import (
	"strings"
	"testing"
)

// No virtual machine can be had in the tests, so here the kernels are counters. The providers'
// tests show that real containers are found to share one.
func TestOnlyForksThatNoOtherSeesShowAKernelOfItsOwn(t *testing.T) {
	for _, c := range []struct {
		own, other, here int64 // What each count rises by in one try.
		want             string
	}{
		{forks + 3, 4, 90, ""},
		{forks + 3, forks + 4, 0, "another box"},
		{forks + 3, 4, forks, "host"},
		{0, 0, 0, "does not count"},
	} {
		var tries int64
		rising := func(by int64) counter { return func() (int64, error) { return 1000 + tries*by, nil } }
		why, err := watchForks(func() error { tries++; return nil }, rising(c.own), rising(c.other), rising(c.here))
		if err != nil || !strings.Contains(why, c.want) || (why == "") != (c.want == "") {
			t.Errorf("%+v gave %q, %v", c, why, err)
		}
	}
}
