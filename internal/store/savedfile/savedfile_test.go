package savedfile

import (
	"reflect"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

func FuzzDecode(f *testing.F) {
	f.Add(Entry{Kind: Regular, Mode: 0o755, Modified: time.Unix(1, 0), Data: []byte("a")}.Encode())
	f.Add(Entry{Kind: Regular, List: &chunk.List{Refs: []chunk.Ref{chunk.New([]byte("a")).Ref}}}.Encode())
	f.Fuzz(func(t *testing.T, value []byte) {
		if entry, err := Decode(value); err == nil {
			if again, err := Decode(entry.Encode()); err != nil || !reflect.DeepEqual(again, entry) {
				t.Errorf("%+v became %+v, %v", entry, again, err)
			}
		}
	})
}
