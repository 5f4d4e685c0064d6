package client

import (
	"context"
	"fmt"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Fork makes an independent copy of the session, under a key that is not in use, or under none. It checks
// that the copy comes from the latest record that this client has seen, or from one that follows it. The
// copy's own first record must then name that record.
//
// Fork does not repeat a request that may have arrived. After an error that is not a [*sandbox.Refusal],
// the copy may exist: look for it with [Client.Sessions].
func (s *Session) Fork(ctx context.Context, key string) (*Session, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer s.endTurn()
	request := &pb.ForkSessionRequest{Protocol: protoconv.Protocol, SessionId: s.id, Key: key}
	msg, requestID, err := askWhile(ctx, s.client, s.client.rpc.ForkSession, request, undelivered)
	if connectionBroke(err) && !undelivered(err) {
		err = fmt.Errorf("the fork may have been made: %w", err)
	}
	if err != nil {
		return nil, err
	}
	info := protoconv.DecodeSession(msg.GetSession())
	isNewSession := info.ID == msg.GetSessionId() && info.ID != "" && info.ID != s.id
	if msg.GetRequestId() != requestID || !isNewSession || info.Key != key {
		return nil, errOtherAnswer
	}
	if err := s.catchUp(ctx, &s.chain, info.Origin.Sequence, nil); err != nil {
		return nil, err
	}
	latest := sandbox.Origin{SessionSHA256: s.chain.SessionSHA256, Sequence: s.chain.Sequence, SHA256: s.chain.SHA256}
	if info.Origin != latest {
		return nil, &record.Error{
			Check:  record.CheckChain,
			Detail: "the fork does not come from this session's newest record",
		}
	}
	info.MinimumIsolation = max(info.MinimumIsolation, s.floor)
	fork := s.client.newSession(info)
	fork.created = true
	fork.endUser = s.endUser
	fork.interpreterCopied = msg.GetInterpreterCopied()
	return fork, nil
}

// InterpreterCopied reports whether [Session.Fork] gave this session the variables as
// well as the files. It is false for a session that Fork did not return.
func (s *Session) InterpreterCopied() bool { return s.interpreterCopied }
