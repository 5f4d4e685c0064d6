package server

import (
	"context"
	"slices"

	"connectrpc.com/connect"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// service keeps the handlers out of Server's API.
type service struct{ *Server }

func (s service) Describe(ctx context.Context, msg *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return answer(ctx, msg, func(c *call) (*pb.DescribeResponse, error) {
		if err := s.recheck(ctx, c); err != nil {
			return nil, err
		}
		res := protoconv.EncodeDescription(&s.dispatcher.Description)
		res.Caller = c.caller.Name
		res.MinimumIsolation = pb.Isolation(s.floor(c))
		for _, grant := range s.config.Broker.Describe(c.caller.Name) {
			if c.pass == nil || slices.Contains(c.pass.Grants, grant.Name) {
				res.Grants = append(res.Grants, protoconv.EncodeGrant(grant))
			}
		}
		res.Limits.ConcurrentRuns = uint32(s.config.ConcurrentRuns)
		if s.sessions != nil {
			config, l := s.sessions.Config(), res.Limits
			res.Sessions, res.Durable = true, config.Store != nil
			l.SessionsPerCaller, l.SessionsPerUser = uint32(config.MaxPerOwner), uint32(config.MaxPerUser)
			l.StoredBytesPerCaller, l.StoredBytesPerUser = uint64(config.BytesPerOwner), uint64(config.BytesPerUser)
			l.SleepAfterMs, l.ReleaseAfterMs = uint64(config.SleepAfter.Milliseconds()), uint64(config.ReleaseAfter.Milliseconds())
			l.SessionExpiryMs = uint64(config.Expiry.Milliseconds())
		}
		return res, nil
	})
}

func (s service) Run(ctx context.Context, msg *pb.RunRequest) (*pb.RunResponse, error) {
	return s.run(ctx, msg, nil)
}

func (s service) RunStream(ctx context.Context, msg *pb.RunRequest, stream *connect.ServerStream[pb.RunStreamResponse]) error {
	var broken error
	res, err := s.run(ctx, msg, func(chunk sandbox.Chunk) {
		if broken == nil {
			broken = stream.Send(&pb.RunStreamResponse{Event: &pb.RunStreamResponse_Chunk{
				Chunk: &pb.Chunk{Stream: pb.Stream(chunk.Stream), Data: chunk.Data},
			}})
		}
	})
	if err != nil {
		return err
	}
	if broken != nil {
		return broken
	}
	return stream.Send(&pb.RunStreamResponse{Event: &pb.RunStreamResponse_Response{Response: res}})
}

// run is [answer] with a report, whatever becomes of the request.
func (s service) run(ctx context.Context, msg *pb.RunRequest, onOutput func(sandbox.Chunk)) (*pb.RunResponse, error) {
	var req sandbox.Request
	var res sandbox.Result
	c, err := callOf(ctx), understand(msg, false)
	if err == nil {
		req = protoconv.DecodeRequest(msg, c.id)
		req.OnOutput = onOutput
		res, err = s.dispatch(ctx, c, req, msg.GetSessionId())
	}
	if err != nil {
		s.report(ctx, c, &req, msg.GetSessionId(), nil, err)
		return nil, protoconv.EncodeError(err, c.id)
	}
	s.report(ctx, c, &req, msg.GetSessionId(), &res, nil)
	return protoconv.EncodeResult(&res), nil
}

func (s service) dispatch(ctx context.Context, c *call, req sandbox.Request, sessionID string) (sandbox.Result, error) {
	if c.pass != nil && (sessionID == "" || !check.IsCell(&req) && !req.FilesOnly) {
		return sandbox.Result{}, errPassScope
	}
	if sessionID != "" {
		session, err := s.session(ctx, c, sessionID)
		if err != nil {
			return sandbox.Result{}, err
		}
		if c.detach {
			ctx = context.WithoutCancel(ctx)
		}
		return session.Run(ctx, req)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	caller := run.Caller{Name: c.caller.Name, Broker: run.BrokerOf(s.config.Broker), Admit: s.admit}
	return s.dispatcher.Fresh(caller).Run(ctx, req)
}

// floor is the operator's floor for a call: the daemon's or its caller's, whichever is higher.
func (s *Server) floor(c *call) sandbox.Isolation {
	return max(s.config.MinimumIsolation, c.caller.MinimumIsolation)
}
