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
	return s.fork(ctx, key, nil)
}

// ForkAt is like [Session.Fork], for the state that an earlier record left, and checks that the copy comes from
// that record. If the session does not keep that state, the error is [sandbox.ErrStateNotFound].
func (s *Session) ForkAt(ctx context.Context, key string, sequence uint64) (*Session, error) {
	return s.fork(ctx, key, &sequence)
}

// fork copies the present state if at is nil.
func (s *Session) fork(ctx context.Context, key string, at *uint64) (*Session, error) {
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer s.endTurn()
	request := &pb.ForkSessionRequest{Protocol: protoconv.Protocol, SessionId: s.id, Key: key, AtSequence: at}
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
	if err := s.checkOrigin(ctx, info.Origin, at); err != nil {
		return nil, err
	}
	info.MinimumIsolation = max(info.MinimumIsolation, s.floor)
	fork := s.client.newSession(info)
	fork.created = true
	fork.endUser = s.endUser
	fork.interpreterCopied = msg.GetInterpreterCopied()
	return fork, nil
}

// checkOrigin checks that a fork comes from the chain's record at a sequence, or if that is nil, from its latest.
func (s *Session) checkOrigin(ctx context.Context, origin sandbox.Origin, at *uint64) error {
	if err := s.catchUp(ctx, &s.chain, origin.Sequence, nil); err != nil {
		return err
	}
	latest := sandbox.Origin{SessionSHA256: s.chain.SessionSHA256, Sequence: s.chain.Sequence, SHA256: s.chain.SHA256}
	switch {
	case at == nil && origin != latest:
		return &record.Error{Check: record.CheckChain, Detail: "the fork does not come from this session's newest record"}
	case at == nil:
		return nil
	case origin.Sequence != *at || origin.Sequence == 0 && origin.SHA256 != "":
		return &record.Error{Check: record.CheckChain, Detail: fmt.Sprintf("the fork does not come from record %d", *at)}
	}
	return s.extends(ctx, record.Chain{SessionSHA256: origin.SessionSHA256, Sequence: origin.Sequence, SHA256: origin.SHA256})
}

// InterpreterCopied reports whether [Session.Fork] gave this session the variables as
// well as the files. It is false for a session that Fork did not return.
func (s *Session) InterpreterCopied() bool { return s.interpreterCopied }
