package protoconv

import (
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// EncodeSession converts what is stored about a session.
func EncodeSession(s sandbox.SessionInfo) *pb.Session {
	return &pb.Session{
		SessionId:        s.ID,
		Key:              s.Key,
		User:             s.User,
		Attributes:       s.Attributes,
		MinimumIsolation: pb.Isolation(s.MinimumIsolation),
		Grants:           s.Grants,
		CreatedUs:        s.Created.UnixMicro(),
		LastUsedUs:       s.LastUsed.UnixMicro(),
		Sequence:         s.Sequence,
		StoredBytes:      uint64(s.StoredBytes),
		Origin:           encodeOrigin(s.Origin),
		Pause:            encodePause(s.Pause),
		EarlierStates:    Map(s.EarlierStates, EncodeEarlierState),
	}
}

// DecodeSession is the inverse of [EncodeSession].
func DecodeSession(s *pb.Session) sandbox.SessionInfo {
	return sandbox.SessionInfo{
		ID:               s.GetSessionId(),
		Key:              s.GetKey(),
		User:             s.GetUser(),
		Attributes:       s.GetAttributes(),
		MinimumIsolation: sandbox.Isolation(s.GetMinimumIsolation()),
		Grants:           s.GetGrants(),
		Created:          time.UnixMicro(s.GetCreatedUs()),
		LastUsed:         time.UnixMicro(s.GetLastUsedUs()),
		Sequence:         s.GetSequence(),
		StoredBytes:      int64(s.GetStoredBytes()),
		Origin:           decodeOrigin(s.GetOrigin()),
		Pause:            decodePause(s.GetPause()),
		EarlierStates:    Map(s.GetEarlierStates(), DecodeEarlierState),
	}
}

// EncodeUnfinished converts a call that has no answer yet.
func EncodeUnfinished(c sandbox.UnfinishedCall) *pb.UnfinishedCall {
	msg := &pb.UnfinishedCall{RequestId: c.RequestID, Running: c.Running, CodeTruncated: c.CodeTruncated}
	if c.Language != 0 {
		msg.Code = &pb.Code{Language: pb.Language(c.Language), Source: c.Code}
	}
	return msg
}

// DecodeUnfinished is the inverse of [EncodeUnfinished].
func DecodeUnfinished(msg *pb.UnfinishedCall) sandbox.UnfinishedCall {
	return sandbox.UnfinishedCall{
		RequestID:     msg.GetRequestId(),
		Running:       msg.GetRunning(),
		Language:      sandbox.Language(msg.GetCode().GetLanguage()),
		Code:          msg.GetCode().GetSource(),
		CodeTruncated: msg.GetCodeTruncated(),
	}
}

func encodeOrigin(o sandbox.Origin) *pb.Origin {
	if o == (sandbox.Origin{}) {
		return nil
	}
	return &pb.Origin{SessionSha256: o.SessionSHA256, Sequence: o.Sequence, RecordSha256: o.SHA256}
}

func decodeOrigin(o *pb.Origin) sandbox.Origin {
	return sandbox.Origin{SessionSHA256: o.GetSessionSha256(), Sequence: o.GetSequence(), SHA256: o.GetRecordSha256()}
}
