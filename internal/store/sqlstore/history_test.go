package sqlstore

import (
	"bytes"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

func FuzzHistory(f *testing.F) {
	f.Add(encodeHistory(store.History{Present: store.VariablesNone}))
	f.Add(encodeHistory(store.History{States: []store.State{{Sequence: 1, Version: 2}, {Sequence: 3, PartsSum: []byte{4}}}}))
	f.Add([]byte{1, 2, 3})
	f.Fuzz(func(t *testing.T, data []byte) {
		want := data
		if len(data)%stateBytes != 1 {
			want = []byte{0}
		}
		if got := encodeHistory(decodeHistory(data)); !bytes.Equal(got, want) {
			t.Errorf("%x came back as %x", data, got)
		}
	})
}
