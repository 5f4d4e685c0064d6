package strict

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// JSON decodes protobuf's JSON form, and fails if data has more than about maxFields fields. It skips a
// byte order mark, which some editors add.
func JSON(data []byte, msg proto.Message, maxFields int) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if commas(data) > maxFields {
		return errTooMany
	}
	if err := protojson.Unmarshal(data, msg); err != nil {
		return err
	}
	return validate(msg.ProtoReflect())
}

// commas counts the commas outside strings. There is about one for each field and list item.
func commas(data []byte) (n int) {
	quoted := false
	for i := 0; i < len(data); i++ {
		c := data[i]
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++ // Skip the escaped character, which may be a quote.
		case c == ',' && !quoted:
			n++
		}
	}
	return n
}
