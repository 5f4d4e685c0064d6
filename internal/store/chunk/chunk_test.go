package chunk_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// split returns a file's list, and adds its chunks to stored.
func split(t *testing.T, data []byte, earlier chunk.Memo, stored map[chunk.Ref][]byte) (*chunk.List, chunk.Memo) {
	list, memo, err := chunk.Split(iotest.HalfReader(bytes.NewReader(data)), earlier, func(c chunk.Chunk) error {
		if chunk.New(c.Data).Ref != c.Ref {
			t.Error("a chunk has another's name")
		}
		stored[c.Ref] = slices.Clone(c.Data)
		return nil
	})
	if fingerprint, _ := chunk.Fingerprint(bytes.NewReader(data), chunk.Memo{}); err != nil || list.SHA256 != sha256.Sum256(data) || fingerprint != memo.Fingerprint {
		t.Fatal("the hashes of the whole differ, or:", err)
	}
	return list, memo
}

// Other cuts would share nothing with the chunks that users have stored.
func TestTheCutsNeverMove(t *testing.T) {
	list, _ := split(t, RandomBytes(0, 1<<20), chunk.Memo{}, map[chunk.Ref][]byte{})
	var sizes []int
	for _, ref := range list.Refs {
		sizes = append(sizes, ref.Size)
	}
	if got := fmt.Sprint(sizes); got != "[190075 174156 149520 262144 131818 135356 5507]" {
		t.Error("got", got)
	}
}

func TestAChangeMakesFewNewChunks(t *testing.T) {
	random, data, stored := rand.New(rand.NewPCG(1, 1)), RandomBytes(0, 4<<20), map[chunk.Ref][]byte{}
	_, memo := split(t, data, chunk.Memo{}, stored)
	for range 10 {
		at, before, fingerprint := random.IntN(len(data)-9), len(stored), memo.Fingerprint
		data = slices.Replace(data, at, at+random.IntN(9), []byte("changed")...)
		_, memo = split(t, data, memo, stored)
		if made := len(stored) - before; made < 1 || made > 4 || memo.Fingerprint == fingerprint {
			t.Errorf("a change at %d made %d chunks", at, made)
		}
	}
}

func TestAMemoNeverChangesTheResult(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	data := slices.Concat(RandomBytes(0, 1<<20), make([]byte, 1<<20), RandomBytes(0, 1<<20))
	var list *chunk.List
	var memo chunk.Memo
	for round := range 60 {
		list, memo = split(t, data, memo, map[chunk.Ref][]byte{})
		var want []chunk.Ref
		_ = chunk.Cut(bytes.NewReader(data), func(data []byte) error {
			want = append(want, chunk.New(data).Ref)
			return nil
		})
		if !slices.Equal(list.Refs, want) {
			t.Fatal("the chunks differ in round", round)
		}
		// Changes at a cut and at the end are the ones that a memo could miss.
		cut := int((&chunk.List{Refs: want[:random.IntN(len(want))]}).Size())
		switch round % 5 {
		case 0:
			data[cut]++
		case 1:
			data = append(data, RandomBytes(0, random.IntN(2*chunk.MaxBytes))...)
		case 2:
			data = data[:len(data)-want[len(want)-1].Size]
		case 3:
			data = slices.Insert(data, cut, RandomBytes(0, want[0].Size)...)
		case 4:
			data[random.IntN(len(data))]++
		}
	}
}

func TestEveryRangeIsRead(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, size := range []int{0, 1, chunk.MinBytes, chunk.MinBytes + 1, chunk.MaxBytes, 1 << 20} {
		data, stored := RandomBytes(0, size), map[chunk.Ref][]byte{}
		list, _ := split(t, data, chunk.Memo{}, stored)
		for range 50 {
			offset, length := random.IntN(size+2), random.IntN(size+2)
			got, _ := list.AppendRange(nil, int64(offset), int64(length), func(ref chunk.Ref) ([]byte, error) { return stored[ref], nil })
			if !bytes.Equal(got, data[min(offset, size):min(offset+length, size)]) || list.Size() != int64(size) {
				t.Fatalf("%d bytes from %d, of %d", length, offset, size)
			}
		}
	}
}
