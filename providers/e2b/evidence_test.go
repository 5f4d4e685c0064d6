package e2b

import (
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
)

func TestAMachineNeedsRoomForWhatEnvdKeepsBack(t *testing.T) {
	for _, c := range []struct {
		machineMiB, limitMiB int64
		fits                 bool
	}{
		{1024, 1024, false},
		{1100, 1024, false},
		{1153, 1024, true},
		{512, 448, false},
		{512, 447, true},
	} {
		var proof box.Proof
		proof.KernelBytes = c.machineMiB << 20
		var config box.Config
		config.Limits.MemoryBytes = c.limitMiB << 20
		if err := checkSize(&proof, &config); (err == nil) != c.fits {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
