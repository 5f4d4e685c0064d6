package client

import (
	"context"
	"fmt"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Fork makes an independent copy under a key that is not in use, or under none. The
// copy must come from this session's newest checked record or one that follows it, and
// its own first record must name that one.
//
// A request that may have arrived is not sent again. After an error that is no
// [*sandbox.Refusal] the copy may exist: look for it with [Client.Sessions].
func (s *Session) Fork(ctx context.Context, key string) (*Session, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer s.endTurn()
	request := &pb.ForkSessionRequest{Protocol: protoconv.Protocol, SessionId: s.id, Key: key}
	msg, requestID, err := askWhile(ctx, s.client, s.client.rpc.ForkSession, request, undelivered)
	if broken(err) && !undelivered(err) {
		err = fmt.Errorf("the fork may have been made: %w", err)
	}
	if err != nil {
		return nil, err
	}
	info := protoconv.DecodeSession(msg.GetSession())
	if msg.GetRequestId() != requestID || info.ID != msg.GetSessionId() || info.ID == "" || info.ID == s.id || info.Key != key {
		return nil, errOtherAnswer
	}
	if err := s.catchUp(ctx, &s.chain, info.Origin.Sequence, nil); err != nil {
		return nil, err
	}
	if info.Origin != (sandbox.Origin{SessionSHA256: s.chain.SessionSHA256, Sequence: s.chain.Sequence, SHA256: s.chain.SHA256}) {
		return nil, &record.Error{Check: record.CheckChain, Detail: "the fork does not come from this session's newest record"}
	}
	info.MinimumIsolation = max(info.MinimumIsolation, s.floor)
	fork := s.client.newSession(info)
	fork.created, fork.interpreterCopied = true, msg.GetInterpreterCopied()
	return fork, nil
}

// InterpreterCopied reports whether [Session.Fork] gave this session the variables as
// well as the files. It is false for a session that Fork did not return.
func (s *Session) InterpreterCopied() bool { return s.interpreterCopied }
