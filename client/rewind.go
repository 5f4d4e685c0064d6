package client

import (
	"context"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Rewind puts the variables and files back to how an earlier record left them, as a call that joins the chain.
// [sandbox.SessionInfo.EarlierStates] lists what it can go back to, and [sandbox.Result.Lasting] what it could not undo.
// As with any call, check the outcome: a rewind that a crash cut off is lost, and its state flags say what is left.
func (s *Session) Rewind(ctx context.Context, to sandbox.Rewind) (sandbox.Result, error) {
	return s.Run(ctx, sandbox.Request{Rewind: &to})
}

// StoreVariables has the daemon take the session's checkpoint now, if it is due one, so that a later rewind to the
// present state can be exact. It returns that state. Only a provider with checkpoints has anything to do.
func (s *Session) StoreVariables(ctx context.Context) (sandbox.EarlierState, error) {
	msg, requestID, err := ask(ctx, s.client, s.client.rpc.StoreVariables, &pb.StoreVariablesRequest{Protocol: protoconv.Protocol, SessionId: s.id})
	if err != nil {
		return sandbox.EarlierState{}, err
	}
	if msg.GetRequestId() != requestID {
		return sandbox.EarlierState{}, errOtherAnswer
	}
	return protoconv.DecodeEarlierState(msg.GetState()), nil
}
