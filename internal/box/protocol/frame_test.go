package protocol

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"runtime"
	"testing"
	"testing/iotest"
)

func encode(messages ...*Message) []byte {
	var out bytes.Buffer
	for _, m := range messages {
		_ = NewWriter(&out).Write(m)
	}
	return out.Bytes()
}

func reader(from io.Reader) *Reader {
	r := NewReader(from)
	r.MaxBytes, r.MaxBlobs = 1<<20, 4
	return r
}

func TestAFrameSurvivesAnySplitAndNoCut(t *testing.T) {
	want := &Message{Kind: Done, ID: 7, Kept: true, Blobs: [][]byte{{}, bytes.Repeat([]byte{0xff, 0}, 100_000)}}
	data := encode(want)
	if got, err := reader(iotest.HalfReader(bytes.NewReader(data))).Read(); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatal("it did not come back:", err)
	}
	for _, cut := range []int{1, 4, 9, 50, len(data) - 1} {
		if _, err := reader(bytes.NewReader(data[:cut])).Read(); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: %v", cut, err)
		}
	}
}

func TestLimits(t *testing.T) {
	half := make([]byte, 1<<19)
	for name, data := range map[string][]byte{
		"blobs":    encode(&Message{Blobs: make([][]byte, 5)}),
		"bytes":    encode(&Message{Blobs: [][]byte{half, half}}),
		"a header": encode(&Message{Detail: string(bytes.Repeat([]byte("x"), maxHeader))}),
		"no parts": {0, 0, 0, 0},
	} {
		if _, err := reader(bytes.NewReader(data)).Read(); !errors.Is(err, errTooLarge) {
			t.Errorf("too many %s gave %v", name, err)
		}
	}
}

// A frame takes memory in proportion to what was sent, not to what it claims, and means
// the same when it is sent on.
func FuzzRead(f *testing.F) {
	f.Add(encode(&Message{Kind: Hello, Settings: &Settings{Version: 1}}, &Message{Kind: Stdout, ID: 1, Blobs: [][]byte{[]byte("x")}}))
	f.Add([]byte("\x00\x00\x00\x02\x00\x00\x00\x02{}\x00\x0f\xff\xf0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		m, err := reader(bytes.NewReader(data)).Read()
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > uint64(600<<10+64*len(data)) {
			t.Errorf("%d bytes took %d", len(data), after.TotalAlloc-before.TotalAlloc)
		}
		if err != nil || len(data) > maxHeader/8 {
			return
		}
		if again, err := reader(bytes.NewReader(encode(m))).Read(); err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
