package client

import (
	"context"
	"math"
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// MintToken returns a session token, which is safe to give to this session's user, as in a web page. A
// client with that token can rejoin this session with [Client.Session], run cells, and use its files and
// records. It can reach no other session. A lifetime of zero means 15 minutes, and the most is 8 hours.
func (s *Session) MintToken(ctx context.Context, lifetime time.Duration) (token string, expires time.Time, _ error) {
	if lifetime != 0 && lifetime < time.Millisecond {
		return "", expires, sandbox.Refuse(sandbox.ReasonRequest, "a session token cannot last for %s", lifetime)
	}
	msg, requestID, err := ask(ctx, s.client, s.client.rpc.MintSessionToken, &pb.MintSessionTokenRequest{
		Protocol:   protoconv.Protocol,
		SessionId:  s.id,
		LifetimeMs: uint32(min(lifetime.Milliseconds(), math.MaxUint32)),
	})
	if err != nil {
		return "", expires, err
	}
	if msg.GetRequestId() != requestID {
		return "", expires, errOtherAnswer
	}
	return msg.GetToken(), time.UnixMicro(msg.GetExpiresUs()), nil
}
