package apicall

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"
)

// An input that is taken can go into a result and be parsed by a client, and is what the code sent.
func FuzzToolCall(f *testing.F) {
	f.Add([]byte(`{"tool":"lookup"}` + "\n" + `{"id":12345678901234567890}`))
	f.Add([]byte(`{"tool":"\ud800"}` + "\n\"\xff\""))
	f.Fuzz(func(t *testing.T, message []byte) {
		call, failure := DecodeToolCall(message)
		if failure != nil {
			return
		}
		input := []byte(call.Input)
		if !json.Valid(input) || !utf8.ValidString(call.Tool+call.Input) || !bytes.HasSuffix(message, input) || call.Approval != nil {
			t.Errorf("%q gave %+v", message, call)
		}
	})
}
