package protoconv

import (
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func encodeRewind(r *sandbox.Rewind) *pb.Rewind {
	return &pb.Rewind{ToSequence: new(r.ToSequence), AllowFilesOnly: r.AllowFilesOnly}
}

func decodeRewind(r *pb.Rewind) *sandbox.Rewind {
	if r == nil {
		return nil
	}
	return &sandbox.Rewind{ToSequence: r.GetToSequence(), AllowFilesOnly: r.GetAllowFilesOnly()}
}

func encodeLasting(c sandbox.LastingCall) *pb.LastingCall {
	msg := &pb.LastingCall{Sequence: c.Sequence, Tool: c.Tool, Input: c.Input, Answered: c.Answered}
	if c.API != nil {
		msg.Api = EncodeCall(*c.API)
	}
	return msg
}

func decodeLasting(msg *pb.LastingCall) sandbox.LastingCall {
	c := sandbox.LastingCall{Sequence: msg.GetSequence(), Tool: msg.GetTool(), Input: msg.GetInput(), Answered: msg.GetAnswered()}
	if msg.GetApi() != nil {
		c.API = new(DecodeCall(msg.GetApi()))
	}
	return c
}

// EncodeEarlierState converts a state that a session keeps.
func EncodeEarlierState(s sandbox.EarlierState) *pb.EarlierState {
	return &pb.EarlierState{Sequence: s.Sequence, Exact: s.Exact}
}

// DecodeEarlierState is the inverse of [EncodeEarlierState].
func DecodeEarlierState(msg *pb.EarlierState) sandbox.EarlierState {
	return sandbox.EarlierState{Sequence: msg.GetSequence(), Exact: msg.GetExact()}
}
