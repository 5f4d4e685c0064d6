package server

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A request is any of the services' request messages.
type request interface {
	proto.Message
	GetProtocol() uint32
}

// maxDecodeError bounds a decoding error's text, which may quote the request.
const maxDecodeError = 300

// decode fills msg from the call's body. It refuses a request that is not understood whole, or that has
// another protocol number.
func (c *call) decode(msg request) error {
	body := c.body
	c.body = requestBody{} // It can be large, and the call can be long.
	if err := body.decode(msg); err != nil {
		return sandbox.Refuse(sandbox.ReasonRequest, "the request was not understood: %.*s", maxDecodeError, err.Error())
	}
	got := msg.GetProtocol()
	// A client may ask Describe which protocol to speak.
	omitted := got == 0 && msg.ProtoReflect().Descriptor().Name() == "DescribeRequest"
	if got != protoconv.Protocol && !omitted {
		return sandbox.Refuse(sandbox.ReasonProtocol, `the request is in protocol %d: this daemon needs "protocol": %d`, got, protoconv.Protocol)
	}
	return nil
}

// answer decodes a request, runs its handler, and encodes any error for the wire.
func answer[Response any](ctx context.Context, msg request, handle func(*call) (Response, error)) (res Response, err error) {
	c := callOf(ctx)
	err = c.decode(msg)
	if err == nil {
		res, err = handle(c)
	}
	if err != nil {
		return res, protoconv.EncodeError(err, c.id)
	}
	return res, nil
}
