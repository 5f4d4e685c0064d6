//go:build linux

package runner

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func encode(numbers ...float64) []byte {
	message, _ := binary.Append(nil, binary.LittleEndian, numbers)
	return message
}

func FuzzParseAnswer(f *testing.F) {
	for _, seed := range [][]byte{nil, []byte("\n"), encode(3, 0.1), encode(2, 0.1), append(encode(-1), "why"...), append(encode(3, 1), 0)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		action, err := parseAnswer(message, 3)
		if good := len(message)%8 == 0 && bytes.HasPrefix(message, encode(3)); good != (err == nil) || good && !bytes.Equal(encode(action...), message[8:]) {
			t.Errorf("%x gave %v, %v", message, action, err)
		}
	})
}
