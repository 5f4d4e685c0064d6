package strict

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// JSON decodes protobuf's JSON form. It skips a byte order mark, which editors add.
func JSON(data []byte, msg proto.Message, maxFields int) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if commas(data) > maxFields {
		return errTooMany
	}
	if err := protojson.Unmarshal(data, msg); err != nil {
		return err
	}
	return understood(msg.ProtoReflect())
}

// commas counts those outside strings: about one for each field and list item.
func commas(data []byte) (n int) {
	quoted := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case c == ',' && !quoted:
			n++
		}
	}
	return n
}
