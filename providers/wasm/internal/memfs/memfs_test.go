package memfs

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"
)

func TestRollbackAndAccountingUnderRandomChanges(t *testing.T) {
	for seed := range uint64(200) {
		random, f := rand.New(rand.NewPCG(seed, 0)), &FS{Limit: 1500}
		name := func() string { return Work + "/a/bb/a/bb"[:[]int{2, 5, 7}[random.IntN(3)]] + "x"[:random.IntN(2)] }
		state := func() map[string]string {
			all, size := map[string]string{}, int64(0)
			f.Walk(Work, func(name string, e *Entry) {
				all[name], size = fmt.Sprint(e.Dir, string(e.Data())), size+chargedBytes(name, e)
			})
			if size != f.Size() || size > f.Limit || len(all) != f.entries {
				t.Fatalf("seed %d: %d entries of %d bytes are counted as %d of %d", seed, len(all), size, f.entries, f.Size())
			}
			return all
		}
		for range 20 {
			before := state()
			for range 10 {
				_ = []func() error{
					func() error {
						return f.Write(name(), []byte(fmt.Sprint(random.Int())), random.IntN(2) == 0, time.Time{})
					},
					func() error { return f.MkdirAll(name(), time.Time{}) },
					func() error { return f.Remove(name()) },
					func() error { return f.Rename(name(), name()) },
				}[random.IntN(4)]()
			}
			if state(); random.IntN(2) == 0 {
				f.Commit()
			} else if f.Rollback(); !maps.Equal(state(), before) || len(f.undo) > 0 {
				t.Fatalf("seed %d: a rollback left %v, not %v", seed, state(), before)
			}
		}
	}
}
