package server

import (
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv/strict"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const maxDecodeError = 300

// codec decodes strictly. Connect would answer a decoding error by itself, without the
// detail that says nothing ran, so the error is left in the message for [understand].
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

type request interface {
	proto.Message
	GetProtocol() uint32
}

// understand refuses a request that was not decoded whole or is in another protocol.
func understand(msg request, protocolOptional bool) error {
	if why := msg.ProtoReflect().GetUnknown(); len(why) > 0 {
		return sandbox.Refuse(sandbox.ReasonRequest, "the request was not understood: %s", []byte(why))
	}
	if got := msg.GetProtocol(); got != protoconv.Protocol && (got != 0 || !protocolOptional) {
		return sandbox.Refuse(sandbox.ReasonProtocol, `the request is in protocol %d: this daemon needs "protocol": %d`, got, protoconv.Protocol)
	}
	return nil
}

// answer runs a handler on a request that was understood, and encodes its error.
func answer[Response any](ctx context.Context, msg request, handle func(*call) (Response, error)) (res Response, err error) {
	c := callOf(ctx)
	if err = understand(msg, msg.ProtoReflect().Descriptor().Name() == "DescribeRequest"); err == nil {
		res, err = handle(c)
	}
	if err != nil {
		return res, protoconv.EncodeError(err, c.id)
	}
	return res, nil
}
