package protocol

import (
	"bytes"
	"testing"
	"testing/iotest"
)

// Nothing is read past the limit or without a reservation, and what is read is exactly what was sent.
func FuzzSocket(f *testing.F) {
	const limit = 100
	f.Add([]byte("\x00\x00\x00\x07\x00\x00\x00\x03{}\n\xff\xff\xff\xff\x00\x00\x00\x00"))
	f.Add([]byte("\x00\x00\x00\x01\xff\xff\xff\xff"))
	f.Add([]byte("\x00\x00\x00\x01\x00\x00\x00\x09cut"))
	f.Add(append([]byte("\x00\x00\x00\x01\x00\x00\x00\x65"), make([]byte, limit+1)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		in, again := NewSocketReader(iotest.OneByteReader(bytes.NewReader(data)), limit), &bytes.Buffer{}
		for {
			var reserved int64
			id, message, err := in.Read(func(bytes int64) error { reserved = bytes; return nil })
			if reserved > limit || err == nil && reserved != int64(len(message)) {
				t.Fatalf("%d bytes were reserved for %d", reserved, len(message))
			}
			if err != nil {
				break
			}
			_ = NewSocketWriter(again).Write(id, message)
		}
		rest, found := bytes.CutPrefix(data, again.Bytes())
		if !found {
			t.Fatalf("%q came back as %q", data, again)
		}
		if len(rest) >= 8 && string(rest[4:7]) == "\x00\x00\x00" && int(rest[7]) <= min(limit, len(rest)-8) {
			t.Fatalf("a whole message was left unread: %q", rest)
		}
	})
}
