package snapshot

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestMemoriesArePrivateAndDeltasRestoreThem(t *testing.T) {
	heap := bytes.Repeat([]byte("base"), 16<<10)
	for name, base := range map[string]*Base{"mapped": NewBase(heap), "copied": {heap: heap}} {
		t.Run(name, func(t *testing.T) {
			defer base.Close()
			open := func(size int) []byte {
				memory, err := base.NewMemory(4 << 20)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(memory.Free)
				return memory.Reallocate(uint64(size))
			}
			random := rand.New(rand.NewPCG(1, 2))
			live := open(base.Size() + 64<<10)
			var delta Delta
			for range 20 {
				live[HeapStart+random.IntN(len(live)-HeapStart)]++
				delta.Capture(base, live, delta.Changed(base, live))
				restored := open(delta.Size(base))
				if !bytes.Equal(restored[HeapStart:base.Size()], heap) {
					t.Fatal("a write reached the base")
				}
				if delta.Apply(restored); !bytes.Equal(restored, live) {
					t.Fatal("the delta does not restore the memory")
				}
			}
		})
	}
}

func TestRestoreUndoesEveryWrite(t *testing.T) {
	heap := bytes.Repeat([]byte("base"), 16<<10)
	for name, base := range map[string]*Base{"mapped": NewBase(heap), "copied": {heap: heap}} {
		t.Run(name, func(t *testing.T) {
			defer base.Close()
			memory, err := base.NewMemory(4 << 20)
			if err != nil {
				t.Fatal(err)
			}
			defer memory.Free()
			all := memory.Reallocate(uint64(base.Size()))
			for _, at := range []int{0, HeapStart - 1, HeapStart, HeapStart + 3*PageSize - 1, len(all) - 1} {
				all[at]++
			}
			if err := base.Restore(memory); err != nil || !bytes.Equal(all, append(make([]byte, HeapStart), heap...)) {
				t.Error("the memory is not the base's:", err)
			}
		})
	}
}
