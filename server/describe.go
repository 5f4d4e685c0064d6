package server

import (
	"context"
	"slices"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
)

func (s service) Describe(ctx context.Context, msg *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return answer(ctx, msg, func(c *call) (*pb.DescribeResponse, error) {
		if err := s.reauthenticate(ctx, c); err != nil {
			return nil, err
		}
		res := protoconv.EncodeDescription(&s.dispatcher.Description)
		res.Caller = c.caller.Name
		res.MinimumIsolation = pb.Isolation(s.floor(c))
		for _, grant := range s.config.Broker.Describe(c.caller.Name) {
			if c.sessionToken == nil || slices.Contains(c.sessionToken.Grants, grant.Name) {
				res.Grants = append(res.Grants, protoconv.EncodeGrant(grant))
			}
		}
		res.Limits.ConcurrentRuns = uint32(s.config.ConcurrentRuns)
		if s.sessions != nil {
			config := s.sessions.Config()
			limits := res.Limits
			res.Sessions = true
			res.Durable = config.Store != nil
			limits.SessionsPerCaller = uint32(config.MaxPerOwner)
			limits.SessionsPerUser = uint32(config.MaxPerUser)
			limits.StoredBytesPerCaller = uint64(config.BytesPerOwner)
			limits.StoredBytesPerUser = uint64(config.BytesPerUser)
			limits.EarlierStates = uint32(max(config.EarlierStates, 0))
			limits.SleepAfterMs = uint64(config.SleepAfter.Milliseconds())
			limits.ReleaseAfterMs = uint64(config.ReleaseAfter.Milliseconds())
			limits.SessionExpiryMs = uint64(config.Expiry.Milliseconds())
		}
		return res, nil
	})
}
