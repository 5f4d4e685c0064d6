package server

import (
	"context"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func (s service) ListUsage(ctx context.Context, msg *pb.ListUsageRequest) (*pb.ListUsageResponse, error) {
	return answer(ctx, msg, func(c *call) (*pb.ListUsageResponse, error) {
		if s.sessions == nil {
			return nil, errNoSessions
		}
		total, users, err := s.sessions.Usage(ctx, c.caller.Name, sessions.UsageFilter{
			User:  msg.GetUser(),
			After: msg.GetAfterUser(),
			Limit: int(msg.GetLimit()),
		})
		return &pb.ListUsageResponse{Total: protoconv.EncodeUsage(total), Users: protoconv.Map(users, protoconv.EncodeUsage)}, err
	})
}
