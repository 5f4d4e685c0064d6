package protoconv

import (
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// EncodeUsage converts an end user's usage, or a caller's total.
func EncodeUsage(u sandbox.Usage) *pb.Usage {
	return &pb.Usage{
		User:        u.User,
		Sessions:    uint64(u.Sessions),
		StoredBytes: uint64(u.StoredBytes),
		Calls:       uint64(u.Calls),
		RunningUs:   uint64(u.Running.Microseconds()),
	}
}

// DecodeUsage is the inverse of [EncodeUsage].
func DecodeUsage(u *pb.Usage) sandbox.Usage {
	return sandbox.Usage{
		User:        u.GetUser(),
		Sessions:    int64(u.GetSessions()),
		StoredBytes: int64(u.GetStoredBytes()),
		Calls:       int64(u.GetCalls()),
		Running:     time.Duration(u.GetRunningUs()) * time.Microsecond,
	}
}
