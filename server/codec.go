package server

import (
	"errors"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// A codec only encodes. Connect is given every request empty, and [call.decode] fills it in from the body
// that the middleware read. That spares Connect's own copy of a large body, and lets a request that is not
// understood get the detail that says nothing ran.
type codec struct {
	name    string
	marshal func(proto.Message) ([]byte, error)
}

var codecs = connect.WithHandlerOptions(
	connect.WithCodec(&codec{"proto", proto.Marshal}),
	connect.WithCodec(&codec{"json", marshalJSON}),
	connect.WithCodec(&codec{"json; charset=utf-8", marshalJSON}),
)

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

func (*codec) Unmarshal([]byte, any) error { return nil }
