package server

import (
	"errors"
	"fmt"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv/strict"
)

// maxDecodeError bounds a decoding error's text, which may quote the request.
const maxDecodeError = 300

// A codec decodes requests strictly. If Unmarshal returned an error, Connect would answer by itself,
// without the detail that says nothing ran. So Unmarshal leaves the error's text in the message, as its
// unknown fields, and [validate] turns that into a refusal.
type codec struct {
	name      string
	marshal   func(proto.Message) ([]byte, error)
	unmarshal func([]byte, proto.Message, int) error
	maxFields int
}

func strictCodecs(maxFields int) connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCodec(&codec{"proto", proto.Marshal, strict.Binary, maxFields}),
		connect.WithCodec(&codec{"json", marshalJSON, strict.JSON, maxFields}),
		connect.WithCodec(&codec{"json; charset=utf-8", marshalJSON, strict.JSON, maxFields}),
	)
}

// marshalJSON spells out false flags and zero exit codes, for those who read it by hand.
func marshalJSON(msg proto.Message) ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(msg)
}

var errNotProto = errors.New("not a protobuf message")

func (c *codec) Name() string { return c.name }

func (c *codec) Marshal(value any) ([]byte, error) {
	msg, ok := value.(proto.Message)
	if !ok {
		return nil, errNotProto
	}
	return c.marshal(msg)
}

func (c *codec) Unmarshal(data []byte, value any) error {
	msg, ok := value.(proto.Message)
	if !ok {
		return errNotProto
	}
	if err := c.unmarshal(data, msg, c.maxFields); err != nil {
		proto.Reset(msg)
		msg.ProtoReflect().SetUnknown(fmt.Appendf(nil, "%.*s", maxDecodeError, err))
	}
	return nil
}
