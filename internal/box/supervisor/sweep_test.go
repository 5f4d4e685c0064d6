//go:build linux

package supervisor

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestASweepOutlastsABusyHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rounds := 0
		err := untilClear(func() (bool, error) {
			time.Sleep(sweepTime)
			rounds++
			return rounds == 3, nil
		})
		if err != nil || rounds != 3 {
			t.Errorf("three slow rounds gave %v after %d", err, rounds)
		}
	})
}

func TestASweepGivesUpOnAProcessThatCannotDie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := untilClear(func() (bool, error) { return false, nil })
		if took := time.Since(start); !errors.Is(err, errSurvivors) || took != sweepTime {
			t.Errorf("got %v after %s", err, took)
		}
	})
}
