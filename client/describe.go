package client

import (
	"context"
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Description is what a daemon offers to this caller.
type Description struct {
	sandbox.Description
	// Caller is the name that the token belongs to.
	Caller string
	// MinimumIsolation is the operator's floor.
	MinimumIsolation sandbox.Isolation
	// ConcurrentRuns is how many calls the daemon runs at once, for all callers together.
	ConcurrentRuns int
	// Grants are those that this caller may use.
	Grants []sandbox.Grant
	// MaxSessions is how many sessions this caller may have. It is zero if sessions are off.
	MaxSessions int
	// SessionExpiry is how long an unused session is kept.
	SessionExpiry time.Duration
	// Durable is true if sessions outlive the daemon.
	Durable bool
	// MaxUserSessions is how many sessions each end user that the caller names may have.
	MaxUserSessions int
	// MaxStoredBytes is for the caller's sessions together, and MaxUserStoredBytes for one end user's.
	MaxStoredBytes, MaxUserStoredBytes int64
	// EarlierStates is the most earlier states that a session keeps.
	EarlierStates int
	// An idle session leaves memory after SleepAfter, and gives up its box after ReleaseAfter.
	SleepAfter, ReleaseAfter time.Duration
}

// Describe asks the daemon what it offers. Unlike a result, its answer has no receipt. It never retries,
// so it also tells whether the daemon is up.
func (c *Client) Describe(ctx context.Context) (Description, error) {
	msg, _, err := askWhile(ctx, c, c.rpc.Describe, &pb.DescribeRequest{}, never)
	if err != nil {
		return Description{}, err
	}
	limits := msg.GetLimits()
	return Description{
		Description:        protoconv.DecodeDescription(msg),
		Caller:             msg.GetCaller(),
		MinimumIsolation:   sandbox.Isolation(msg.GetMinimumIsolation()),
		ConcurrentRuns:     int(limits.GetConcurrentRuns()),
		Grants:             protoconv.Map(msg.GetGrants(), protoconv.DecodeGrant),
		MaxSessions:        int(limits.GetSessionsPerCaller()),
		SessionExpiry:      time.Duration(limits.GetSessionExpiryMs()) * time.Millisecond,
		Durable:            msg.GetDurable(),
		MaxUserSessions:    int(limits.GetSessionsPerUser()),
		MaxStoredBytes:     int64(limits.GetStoredBytesPerCaller()),
		MaxUserStoredBytes: int64(limits.GetStoredBytesPerUser()),
		EarlierStates:      int(limits.GetEarlierStates()),
		SleepAfter:         time.Duration(limits.GetSleepAfterMs()) * time.Millisecond,
		ReleaseAfter:       time.Duration(limits.GetReleaseAfterMs()) * time.Millisecond,
	}, nil
}
