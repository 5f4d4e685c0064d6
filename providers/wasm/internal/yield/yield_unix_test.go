//go:build unix

package yield

import (
	"os"
	"runtime"
	"slices"
	"testing"
)

// turnsUntilHeard is the median number of yields before a reader gets what was sent to it.
func turnsUntilHeard(t *testing.T, yield func()) int {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	turns := make([]int, 11)
	for i := range turns {
		heard := make(chan struct{}, 1)
		go func() {
			_, _ = r.Read(make([]byte, 1))
			heard <- struct{}{}
		}()
		runtime.Gosched() // The reader parks.
		if _, err := w.Write([]byte{0}); err != nil {
			t.Fatal(err)
		}
		for ; len(heard) == 0; turns[i]++ {
			yield()
		}
	}
	slices.Sort(turns)
	return turns[len(turns)/2]
}

func TestABusyGuestLetsTheNetworkIn(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const few = 3
	queue := NewQueue()
	queue.Enter()
	if turns := turnsUntilHeard(t, queue.Yield); turns > few {
		t.Errorf("it took %d turns", turns)
	}
	queue.Close()
	if turns := turnsUntilHeard(t, queue.Yield); turns <= few {
		t.Errorf("the control, a closed queue, took only %d turns", turns)
	}
}
