package chunk

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// split returns a file's list, and adds its chunks to stored.
func split(t *testing.T, data []byte, earlier Memo, stored map[Ref][]byte) (*List, Memo) {
	list, memo, err := Split(iotest.HalfReader(bytes.NewReader(data)), earlier, func(c Chunk) error {
		if New(c.Data).Ref != c.Ref {
			t.Error("a chunk has another's name")
		}
		stored[c.Ref] = slices.Clone(c.Data)
		return nil
	})
	if fingerprint, _ := Fingerprint(bytes.NewReader(data), Memo{}); err != nil || list.SHA256 != sha256.Sum256(data) || fingerprint != memo.Fingerprint {
		t.Fatal("the hashes of the whole differ, or:", err)
	}
	return list, memo
}

// Other cuts would share nothing with the chunks that users have stored.
func TestTheCutsNeverMove(t *testing.T) {
	list, _ := split(t, noise(1<<20), Memo{}, map[Ref][]byte{})
	var sizes []int
	for _, ref := range list.Refs {
		sizes = append(sizes, ref.Size)
	}
	if got := fmt.Sprint(sizes); got != "[190075 174156 149520 262144 131818 135356 5507]" {
		t.Error("got", got)
	}
}

func TestAChangeMakesFewNewChunks(t *testing.T) {
	random, data, stored := rand.New(rand.NewPCG(1, 1)), noise(4<<20), map[Ref][]byte{}
	_, memo := split(t, data, Memo{}, stored)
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
	data := slices.Concat(noise(1<<20), make([]byte, 1<<20), noise(1<<20))
	var list *List
	var memo Memo
	for round := range 60 {
		list, memo = split(t, data, memo, map[Ref][]byte{})
		var want []Ref
		_ = Cut(bytes.NewReader(data), func(data []byte) error {
			want = append(want, New(data).Ref)
			return nil
		})
		if !slices.Equal(list.Refs, want) {
			t.Fatal("the chunks differ in round", round)
		}
		// Changes at a cut and at the end are the ones that a memo could miss.
		cut := int((&List{Refs: want[:random.IntN(len(want))]}).Size())
		switch round % 5 {
		case 0:
			data[cut]++
		case 1:
			data = append(data, noise(random.IntN(2*MaxBytes))...)
		case 2:
			data = data[:len(data)-want[len(want)-1].Size]
		case 3:
			data = slices.Insert(data, cut, noise(want[0].Size)...)
		case 4:
			data[random.IntN(len(data))]++
		}
	}
}

func TestEveryRangeIsRead(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, size := range []int{0, 1, MinBytes, MinBytes + 1, MaxBytes, 1 << 20} {
		data, stored := noise(size), map[Ref][]byte{}
		list, _ := split(t, data, Memo{}, stored)
		for range 50 {
			offset, length := random.IntN(size+2), random.IntN(size+2)
			got, _ := list.AppendRange(nil, int64(offset), int64(length), func(ref Ref) ([]byte, error) { return stored[ref], nil })
			if !bytes.Equal(got, data[min(offset, size):min(offset+length, size)]) || list.Size() != int64(size) {
				t.Fatalf("%d bytes from %d, of %d", length, offset, size)
			}
		}
	}
}
