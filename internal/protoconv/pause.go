package protoconv

import (
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func encodePausable(p *sandbox.Pausable) *pb.Pausable {
	if p == nil {
		return nil
	}
	return &pb.Pausable{Tools: p.Tools}
}

func decodePausable(p *pb.Pausable) *sandbox.Pausable {
	if p == nil {
		return nil
	}
	return &sandbox.Pausable{Tools: p.GetTools()}
}

func encodeResume(r *sandbox.Resume) *pb.Resume {
	return &pb.Resume{Answers: Map(r.Answers, encodeAnswer), Cancel: r.Cancel, Sequence: r.Sequence}
}

func decodeResume(r *pb.Resume) *sandbox.Resume {
	if r == nil {
		return nil
	}
	return &sandbox.Resume{Answers: Map(r.GetAnswers(), decodeAnswer), Cancel: r.GetCancel(), Sequence: r.GetSequence()}
}

func encodeAnswer(a sandbox.Answer) *pb.Answer {
	msg := &pb.Answer{Id: a.ID}
	switch {
	case a.Output != "":
		msg.Answer = &pb.Answer_Output{Output: a.Output}
	case a.Error != "":
		msg.Answer = &pb.Answer_Error{Error: a.Error}
	case a.Approved || a.Denied:
		msg.Answer = &pb.Answer_Approved{Approved: a.Approved}
	}
	return msg
}

func decodeAnswer(a *pb.Answer) sandbox.Answer {
	_, isDecision := a.GetAnswer().(*pb.Answer_Approved)
	return sandbox.Answer{
		ID:       a.GetId(),
		Output:   a.GetOutput(),
		Error:    a.GetError(),
		Approved: a.GetApproved(),
		Denied:   isDecision && !a.GetApproved(),
	}
}

func encodePending(p sandbox.PendingCall) *pb.PendingCall {
	msg := &pb.PendingCall{Id: p.ID, Tool: p.Tool, Input: p.Input}
	if a := p.Approval; a != nil {
		msg.Approval = &pb.Approval{
			Grant:   a.Grant,
			Method:  a.Method,
			Path:    a.Path,
			Headers: a.Headers,
			Body:    a.Body,
		}
	}
	return msg
}

func decodePending(p *pb.PendingCall) sandbox.PendingCall {
	call := sandbox.PendingCall{ID: p.GetId(), Tool: p.GetTool(), Input: p.GetInput()}
	if a := p.GetApproval(); a != nil {
		call.Approval = &sandbox.Approval{
			Grant:   a.GetGrant(),
			Method:  a.GetMethod(),
			Path:    a.GetPath(),
			Headers: a.GetHeaders(),
			Body:    a.GetBody(),
		}
	}
	return call
}

func encodePause(p *sandbox.PauseInfo) *pb.Pause {
	if p == nil {
		return nil
	}
	return &pb.Pause{
		Sequence:      p.Sequence,
		FirstSequence: p.FirstSequence,
		Grants:        p.Grants,
		ExpiresUs:     p.Expires.UnixMicro(),
		Claimed:       p.Claimed,
	}
}

func decodePause(p *pb.Pause) *sandbox.PauseInfo {
	if p == nil {
		return nil
	}
	return &sandbox.PauseInfo{
		Sequence:      p.GetSequence(),
		FirstSequence: p.GetFirstSequence(),
		Grants:        p.GetGrants(),
		Expires:       time.UnixMicro(p.GetExpiresUs()),
		Claimed:       p.GetClaimed(),
	}
}
