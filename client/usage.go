package client

import (
	"context"
	"errors"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A UsageFilter narrows [Client.Usage]. An empty field matches every end user.
type UsageFilter struct{ User string }

// Usage returns what all the caller's sessions have used, and what each end user's have, sorted by name.
// Sessions with no user count only in the total, and fresh runs not at all. No receipt covers it.
func (c *Client) Usage(ctx context.Context, filter UsageFilter) (total sandbox.Usage, users []sandbox.Usage, _ error) {
	after := ""
	for {
		page, _, err := ask(ctx, c, c.usage.ListUsage, &pb.ListUsageRequest{
			Protocol:  protoconv.Protocol,
			User:      filter.User,
			AfterUser: after,
		})
		if err != nil {
			return sandbox.Usage{}, nil, err
		}
		if len(page.GetUsers()) == 0 {
			return protoconv.DecodeUsage(page.GetTotal()), users, nil
		}
		for _, used := range protoconv.Map(page.GetUsers(), protoconv.DecodeUsage) {
			if used.User <= after {
				return sandbox.Usage{}, nil, errors.New("the daemon's list of users is out of order")
			}
			users = append(users, used)
			after = used.User
		}
	}
}
