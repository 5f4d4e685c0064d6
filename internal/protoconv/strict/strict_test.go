package strict

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
)

func TestBinary(t *testing.T) {
	for data, words := range map[string]string{
		"\x08\x01\x10\x03\x52\x02\x08\x01": "",
		"\xf8\x07\x01":                     "no field number 127",
		"\x52\x03\xf8\x07\x01":             "Code has no field",
		"\x10\x09":                         "minimumIsolation has the unknown value 9",
		"\x52\x02\x08\x09":                 "language has the unknown value 9",
		"\x12\x01\x03":                     "wrong type",
		"\x52\x00\x5a\x00":                 "both code and writeFiles",
		"\x52\x05":                         "EOF",
	} {
		if err := Binary([]byte(data), &pb.RunRequest{}, 100); (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("%q gave %v, want %q", data, err, words)
		}
	}
}

func TestEmptyItemsAreCountedBeforeTheyAreDecoded(t *testing.T) {
	var msg pb.RunRequest
	binary := Binary(bytes.Repeat([]byte("\x2a\x00"), 101), &msg, 100)
	json := JSON([]byte(`{"files":[{}`+strings.Repeat(",{}", 101)+`]}`), &msg, 100)
	if !errors.Is(binary, errTooMany) || !errors.Is(json, errTooMany) || len(msg.GetFiles()) > 0 {
		t.Error(binary, json)
	}
	if err := JSON([]byte(`{"code":{"source":"\"`+strings.Repeat(",", 101)+`"}}`), &msg, 100); err != nil {
		t.Error("commas in a string gave", err)
	}
}

// What is accepted in one form survives the other, which has no place for the unknown.
func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x08\x01\x10\x03\x2a\x03\x0a\x01a\x52\x02\x08\x01"))
	f.Add([]byte(`{"protocol":1,"minimumIsolation":"ISOLATION_VM","code":{"source":"1"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, decode := range []func([]byte, proto.Message, int) error{Binary, JSON} {
			var msg, again pb.RunRequest
			if decode(data, &msg, 100) != nil {
				continue
			}
			text, _ := protojson.Marshal(&msg)
			if err := JSON(text, &again, 1000); err != nil || !proto.Equal(&msg, &again) {
				t.Errorf("%q became %s (%v)", data, text, err)
			}
		}
	})
}
