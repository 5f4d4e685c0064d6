package server

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A request is any of the service's request messages.
type request interface {
	proto.Message
	GetProtocol() uint32
}

// validate refuses a request that could not be decoded, or that has another protocol number.
func validate(msg request, protocolOptional bool) error {
	if why := msg.ProtoReflect().GetUnknown(); len(why) > 0 {
		return sandbox.Refuse(sandbox.ReasonRequest, "the request was not understood: %s", []byte(why))
	}
	got := msg.GetProtocol()
	omitted := got == 0 && protocolOptional
	if got != protoconv.Protocol && !omitted {
		return sandbox.Refuse(sandbox.ReasonProtocol, `the request is in protocol %d: this daemon needs "protocol": %d`, got, protoconv.Protocol)
	}
	return nil
}

// answer validates a request, runs its handler, and encodes any error for the wire.
func answer[Response any](ctx context.Context, msg request, handle func(*call) (Response, error)) (res Response, err error) {
	c := callOf(ctx)
	// A client may ask Describe which protocol to speak.
	protocolOptional := msg.ProtoReflect().Descriptor().Name() == "DescribeRequest"
	err = validate(msg, protocolOptional)
	if err == nil {
		res, err = handle(c)
	}
	if err != nil {
		return res, protoconv.EncodeError(err, c.id)
	}
	return res, nil
}
