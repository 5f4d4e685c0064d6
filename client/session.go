package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// SessionOptions say which session to open.
type SessionOptions struct {
	// Key names the session among the caller's own. Give each conversation and each
	// customer its own: a session is one trust domain. Empty opens a session that cannot
	// be rejoined.
	Key string
	// MinimumIsolation is the floor for every call.
	MinimumIsolation sandbox.Isolation
	// Grants are the grants that the session's calls may name. Each call still names the ones that it
	// needs. Rejoining with one that the session lacks is refused.
	Grants []string
	// WidenGrants makes rejoining add the grants that the session lacks. That replaces the interpreters,
	// so the variables are lost. The files stay.
	WidenGrants bool
	// User is the caller's name for the end user, whose quotas the session counts against.
	// Rejoining with another is refused.
	User string
	// Attributes are facts about the end user, such as a tenant, that a grant can bind. They are fixed for
	// the session: rejoining with others is refused, unless this is nil.
	Attributes map[string]string
	// Access, if set, is asked what User may do: now, in place of Grants and Attributes, and again for each
	// call that runs code. Such a call then needs no Grants or Credentials of its own. Forks go on asking.
	Access func(ctx context.Context, user string) (Access, error)
	// Checkpoint is [record.After] of a record kept from earlier. Opening fails unless the
	// chain still goes through it, and checks only the links since. Without one, rejoining
	// checks the whole chain, but cannot tell that its end was cut off.
	Checkpoint record.Chain
}

// A Session is one kept sandbox on a daemon. It is safe for concurrent use, and sends
// its calls one at a time.
type Session struct {
	// Sandbox runs calls in this session.
	sandbox.Sandbox

	client            *Client
	id                string
	floor             sandbox.Isolation
	created           bool
	grants            []string
	interpreterCopied bool
	endUser           endUser
	// start is the empty chain, which for a fork has its origin.
	start record.Chain

	// turn is held by whoever uses chain or checked.
	turn  chan struct{}
	chain record.Chain
	// checked has the digests of old records that are known to be in the chain, by sequence. With it,
	// fetching every call of a session reads the chain only once.
	checked map[uint64]string
	// unanswered is the set of request IDs that the caller chose, and whose calls may have run without an
	// answer.
	unanswered sync.Map
}

// OpenSession rejoins the caller's session with this key, or creates it.
func (c *Client) OpenSession(ctx context.Context, options SessionOptions) (*Session, error) {
	user, err := newEndUser(ctx, &options)
	if err != nil {
		return nil, err
	}
	msg, requestID, err := ask(ctx, c, c.rpc.OpenSession, &pb.OpenSessionRequest{
		Protocol:         protoconv.Protocol,
		Key:              options.Key,
		MinimumIsolation: pb.Isolation(options.MinimumIsolation),
		Grants:           options.Grants,
		WidenGrants:      options.WidenGrants,
		User:             options.User,
		Attributes:       options.Attributes,
	})
	if err != nil {
		return nil, err
	}
	if msg.GetRequestId() != requestID || msg.GetSessionId() == "" {
		return nil, errOtherAnswer
	}
	if tier := sandbox.Isolation(msg.GetIsolation()); tier < options.MinimumIsolation {
		return nil, &record.Error{
			Check:  record.CheckIsolation,
			Detail: fmt.Sprintf("the session is at tier %s, below the floor %s", tier, options.MinimumIsolation),
		}
	}
	// On the wire, having no attributes looks the same as not asking.
	if options.Attributes != nil {
		if err := check.SameAttributes(msg.GetAttributes(), options.Attributes); err != nil {
			return nil, err
		}
	}
	s := c.newSession(sandbox.SessionInfo{
		ID:               msg.GetSessionId(),
		MinimumIsolation: max(options.MinimumIsolation, sandbox.Isolation(msg.GetMinimumIsolation())),
		Grants:           msg.GetGrants(),
	})
	s.created = msg.GetCreated()
	s.endUser = user
	if err := s.rejoin(ctx, msg.GetHead(), options.Checkpoint); err != nil {
		return nil, err
	}
	return s, nil
}

func (c *Client) newSession(info sandbox.SessionInfo) *Session {
	start := record.NewChain(info.ID)
	start.Origin = info.Origin
	s := &Session{
		client:  c,
		id:      info.ID,
		floor:   info.MinimumIsolation,
		grants:  info.Grants,
		start:   start,
		chain:   start,
		turn:    make(chan struct{}, 1),
		checked: map[uint64]string{},
	}
	s.Runner = s
	return s
}

func (s *Session) takeTurn(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Session) endTurn() { <-s.turn }

var errOtherAnswer = &record.Error{Check: record.CheckRequestID, Detail: "it answers another request"}

// ID returns the session's random ID. Keep it out of logs.
func (s *Session) ID() string { return s.id }

// Created reports whether the session was new, not rejoined. It is false too if the
// answer that said so was lost on its way.
func (s *Session) Created() bool { return s.created }

// Grants returns the grants that the session had when it was opened or rejoined, sorted.
func (s *Session) Grants() []string { return slices.Clone(s.grants) }

// Close interrupts the session's calls and deletes it from the daemon, with its files and records. To keep
// a session for later, just stop using it.
func (s *Session) Close(ctx context.Context) error { return s.client.DeleteSession(ctx, s.id) }

// Run makes a call in the session. If the connection breaks or the daemon restarts, it
// asks again under the same request ID, which never runs the code twice. A call that a
// crash cut off gives a result with [sandbox.OutcomeLost]. Cancelling ctx interrupts
// the code, and Run then waits a few seconds more for its result. If none comes, the error is a [*NotStoppedError].
func (s *Session) Run(ctx context.Context, req sandbox.Request) (sandbox.Result, error) {
	chosen := req.ID != ""
	if err := s.authorize(ctx, &req); err != nil {
		if chosen {
			// The daemon was not asked whether this ID has run before.
			return sandbox.Result{}, mayHaveRun(errors.Unwrap(err))
		}
		return sandbox.Result{}, err
	}
	if err := check.Normalize(&req); err != nil {
		return sandbox.Result{}, err
	}
	if req.MinimumIsolation >= sandbox.IsolationNone { // An invalid floor is left for the daemon to refuse.
		req.MinimumIsolation = max(req.MinimumIsolation, s.floor)
	}
	res, err := s.run(ctx, req, chosen)
	if err == nil {
		return s.client.notifyOnCall(ctx, Call{Request: req, Result: res, Session: s})
	}
	if !chosen {
		return res, err
	}
	// An ID that the caller chose may have been sent before, even by another client. A refusal that came
	// before the daemon looked the ID up says nothing about that, so it cannot be passed on unchecked.
	refusal, refused := errors.AsType[*sandbox.Refusal](err)
	if !refused {
		s.unanswered.Store(req.ID, true)
		return res, err
	}
	_, sentBefore := s.unanswered.Load(req.ID)
	if sentBefore || !s.neverRan(ctx, req, refusal) {
		return res, mayHaveRun(refusal.Err)
	}
	return res, err
}

// neverRan reports whether the daemon confirms that a call which it has just refused was not made earlier
// either.
func (s *Session) neverRan(ctx context.Context, req sandbox.Request, refusal *sandbox.Refusal) bool {
	if refusal.Reason == sandbox.ReasonIsolation {
		return true // The daemon checks the floor only after it has looked the ID up.
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interruptWait)
	defer cancel()
	which := &pb.GetCallRequest{
		Protocol:  protoconv.Protocol,
		SessionId: s.id,
		Call:      &pb.GetCallRequest_RequestId{RequestId: req.ID},
	}
	stored, _, err := askWhile(ctx, s.client, s.client.rpc.GetCall, which, never)
	if err != nil {
		return errors.Is(err, sandbox.ErrCallNotFound)
	}
	first := protoconv.DecodeRequest(stored.GetRequest(), req.ID)
	first.MinimumIsolation = req.MinimumIsolation // Each client adds its session's floor.
	return record.RequestSHA256(&first) != record.RequestSHA256(&req)
}

// run sends a call during the session's turn, and checks that its record is in the chain.
func (s *Session) run(ctx context.Context, req sandbox.Request, maybeRepeated bool) (sandbox.Result, error) {
	if s.takeTurn(ctx) != nil {
		return sandbox.Result{}, check.Canceled(ctx)
	}
	defer s.endTurn()

	caller := ctx
	ctx, interrupt := s.interruptOnCancel(caller, req.ID)
	defer interrupt.stop()
	res, err := s.send(ctx, caller, req, maybeRepeated)
	if err != nil {
		return sandbox.Result{}, interrupt.explain(caller, err)
	}
	if maybeRepeated {
		err = s.checkInChain(ctx, res.Record)
	} else {
		err = s.advance(ctx, res.Record)
	}
	if err != nil {
		return sandbox.Result{}, mayHaveRun(err)
	}
	return res, nil
}
