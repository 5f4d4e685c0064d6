package client

import (
	"context"
	"errors"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file finds a caller's sessions, and reads their past calls.

// A SessionFilter narrows [Client.Sessions]. An empty field matches every session.
type SessionFilter struct{ Key, User string }

// Sessions lists the caller's sessions, sorted by ID. No receipt covers the list.
func (c *Client) Sessions(ctx context.Context, filter SessionFilter) ([]sandbox.SessionInfo, error) {
	var all []sandbox.SessionInfo
	after := ""
	for {
		page, _, err := ask(ctx, c, c.rpc.ListSessions, &pb.ListSessionsRequest{
			Protocol:       protoconv.Protocol,
			Key:            filter.Key,
			User:           filter.User,
			AfterSessionId: after,
		})
		if err != nil {
			return nil, err
		}
		if len(page.GetSessions()) == 0 {
			return all, nil
		}
		for _, info := range protoconv.Map(page.GetSessions(), protoconv.DecodeSession) {
			if info.ID <= after {
				return nil, errors.New("the daemon's list of sessions is out of order")
			}
			all = append(all, info)
			after = info.ID
		}
	}
}

// Session rejoins one of the caller's sessions by its ID, and checks its whole chain.
func (c *Client) Session(ctx context.Context, id string) (*Session, error) {
	msg, err := c.getSession(ctx, id, false)
	if err != nil {
		return nil, err
	}
	s := c.newSession(protoconv.DecodeSession(msg.GetSession()))
	if err := s.rejoin(ctx, msg.GetHead(), record.Chain{}); err != nil {
		return nil, err
	}
	return s, nil
}

// DeleteSession closes a session by its ID, and deletes its code, output and state for good. It does not
// check the chain, so it can remove a damaged session.
func (c *Client) DeleteSession(ctx context.Context, id string) error {
	answerLost := false
	retry := func(err error) bool {
		answerLost = answerLost || connectionBroke(err)
		return mayBeRestarting(err)
	}
	request := &pb.CloseSessionRequest{Protocol: protoconv.Protocol, SessionId: id}
	_, _, err := askWhile(ctx, c, c.rpc.CloseSession, request, retry)
	if answerLost && errors.Is(err, sandbox.ErrSessionNotFound) {
		return nil // An earlier attempt closed it.
	}
	return err
}

func (c *Client) getSession(ctx context.Context, id string, listUnfinished bool) (*pb.GetSessionResponse, error) {
	msg, requestID, err := ask(ctx, c, c.rpc.GetSession, &pb.GetSessionRequest{
		Protocol:       protoconv.Protocol,
		SessionId:      id,
		ListUnfinished: listUnfinished,
	})
	if err == nil && (msg.GetRequestId() != requestID || msg.GetSession().GetSessionId() != id || id == "") {
		return nil, errOtherAnswer
	}
	return msg, err
}

// Info returns what the daemon stores about the session. No receipt covers it.
func (s *Session) Info(ctx context.Context) (sandbox.SessionInfo, error) {
	msg, err := s.client.getSession(ctx, s.id, false)
	if err != nil {
		return sandbox.SessionInfo{}, err
	}
	return protoconv.DecodeSession(msg.GetSession()), nil
}

// Unfinished lists the session's call that is running, and then those that wait, whichever client sent them.
// Of several daemons, only the one that answers has its waiting calls listed. No receipt covers the list.
func (s *Session) Unfinished(ctx context.Context) ([]sandbox.UnfinishedCall, error) {
	msg, err := s.client.getSession(ctx, s.id, true)
	if err != nil {
		return nil, err
	}
	return protoconv.Map(msg.GetUnfinished(), protoconv.DecodeUnfinished), nil
}

// Call returns the call with this request ID, and waits for one that is running. The
// result is verified against the request, and its record is placed in the chain. An
// unknown ID gives [sandbox.ErrCallNotFound].
func (s *Session) Call(ctx context.Context, requestID string) (sandbox.Request, sandbox.Result, error) {
	which := &pb.GetCallRequest{Call: &pb.GetCallRequest_RequestId{RequestId: requestID}}
	return s.getCall(ctx, which, func(res *sandbox.Result) bool { return res.RequestID == requestID })
}

// CallAt is like [Session.Call], for the call at this place in the chain, from 1.
func (s *Session) CallAt(ctx context.Context, sequence uint64) (sandbox.Request, sandbox.Result, error) {
	which := &pb.GetCallRequest{Call: &pb.GetCallRequest_Sequence{Sequence: sequence}}
	return s.getCall(ctx, which, func(res *sandbox.Result) bool { return res.Record.Sequence == sequence })
}

// getCall fetches and checks a stored call. wanted reports whether the answer is for the call that was
// asked for.
func (s *Session) getCall(ctx context.Context, which *pb.GetCallRequest, wanted func(*sandbox.Result) bool) (sandbox.Request, sandbox.Result, error) {
	which.Protocol = protoconv.Protocol
	which.SessionId = s.id
	msg, _, err := ask(ctx, s.client, s.client.rpc.GetCall, which)
	if err != nil {
		return sandbox.Request{}, sandbox.Result{}, err
	}
	res := protoconv.DecodeResult(msg.GetResponse())
	req := protoconv.DecodeRequest(msg.GetRequest(), res.RequestID)
	if err := record.Verify(&req, &res, s.id); err != nil {
		return sandbox.Request{}, sandbox.Result{}, err
	}
	if !wanted(&res) {
		return sandbox.Request{}, sandbox.Result{}, errOtherAnswer
	}
	if err := s.takeTurn(ctx); err != nil {
		return sandbox.Request{}, sandbox.Result{}, err
	}
	defer s.endTurn()
	if err := s.checkInChain(ctx, res.Record); err != nil {
		return sandbox.Request{}, sandbox.Result{}, err
	}
	return req, res, nil
}

// DeleteUserSessions closes all the caller's sessions for one end user, and deletes their code, output and state for
// good. It returns how many the daemon's last attempt found. After an error, some may be gone: call it again.
func (c *Client) DeleteUserSessions(ctx context.Context, user string) (int, error) {
	request := &pb.CloseUserSessionsRequest{Protocol: protoconv.Protocol, User: user}
	msg, _, err := ask(ctx, c, c.rpc.CloseUserSessions, request)
	return int(msg.GetClosed()), err
}
