package protocol

import (
	"bytes"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func FuzzReplies(f *testing.F) {
	f.Add(EncodeReplies([]sandbox.Reply{{Ticket: 1, Message: []byte("one")}, {Ticket: 1 << 40}}))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x01\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, blob []byte) {
		replies, err := DecodeReplies(blob)
		if err == nil && !bytes.Equal(EncodeReplies(replies), blob) {
			t.Errorf("%q gave %+v", blob, replies)
		}
	})
}
