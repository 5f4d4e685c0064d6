package run

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file carries a cell from one call to the next, across a pause.

// maxPending bounds the tool calls and approvals of one cell, in all its pauses.
const maxPending = 10_000

// A Pause is what a session stores of its paused cell, as JSON. The sandbox has the cell itself, and the
// pausing call's result has what it waits for.
type Pause struct {
	sandbox.PauseInfo
	// Claimant is set once someone has said that they are running its tools.
	Claimant string `json:",omitempty"`
	Tools    []string
	// Timeout is the cell's time limit, and Ran is how much of it has been used.
	Timeout, Ran time.Duration
	// Spent is what the cell has used of its grants' budgets, as the broker encodes that.
	Spent []byte `json:",omitempty"`
	// Answered counts the calls of earlier pauses. The IDs of Calls follow on from there.
	Answered int
	Calls    []PausedCall
}

// A PausedCall is what a resume needs to know of one pending call.
type PausedCall struct {
	Ticket         uint64
	Approval, Save bool `json:",omitempty"`
}

func (p *Pause) id(index int) string { return strconv.Itoa(p.Answered + index + 1) }

// ErrNoPause is the refusal of a request that needs a paused cell.
var ErrNoPause = sandbox.Refuse(sandbox.ReasonRequest, "%w: the cell has been resumed or cancelled, or its pause has expired", sandbox.ErrPauseNotFound)

// A leg is the part of a cell that one call runs. For any other call it holds only the request's own settings.
type leg struct {
	grants  []string
	timeout time.Duration
	// before is the pause that the call resumes, or for a new cell one that has used nothing.
	before *Pause
	// pausing is nil unless the call may pause.
	pausing *sandbox.Pausing
}

// planLeg checks a request against the session's pause. Any error is a refusal.
func (t *Terms) planLeg(ctx context.Context, req *sandbox.Request, limits *sandbox.Limits) (leg, error) {
	timeout := cmp.Or(time.Duration(req.TimeoutMillis())*time.Millisecond, limits.DefaultTimeout)
	switch {
	case t.Session == nil && (req.Pausable != nil || req.Resume != nil):
		return leg{}, sandbox.Refuse(sandbox.ReasonRequest, "only a session's cell can pause")
	case req.Resume != nil:
		return t.Session.planResume(ctx, req)
	case t.Session != nil && t.Session.Pause != nil && !req.FilesOnly && req.Rewind == nil:
		return leg{}, sandbox.Refuse(sandbox.ReasonRequest, "%w at record %d: resume or cancel it first", sandbox.ErrPaused, t.Session.Pause.Sequence)
	case req.Pausable == nil:
		return leg{grants: req.Grants, timeout: timeout}, nil
	}
	before := &Pause{Tools: req.Pausable.Tools, Timeout: timeout}
	before.Grants = req.Grants
	return leg{
		grants:  req.Grants,
		timeout: timeout,
		before:  before,
		pausing: &sandbox.Pausing{Tools: before.Tools, Room: maxPending},
	}, nil
}

func (s *SessionTerms) planResume(ctx context.Context, req *sandbox.Request) (leg, error) {
	pause := s.Pause
	resume := req.Resume
	if pause == nil || resume.Sequence != 0 && resume.Sequence != pause.Sequence {
		return leg{}, ErrNoPause
	}
	if err := check.Credentials(req.Credentials, pause.Grants); err != nil {
		return leg{}, err
	}
	next := leg{
		timeout: max(pause.Timeout-pause.Ran, time.Millisecond),
		before:  pause,
		pausing: &sandbox.Pausing{
			Tools:   pause.Tools,
			Room:    maxPending - pause.Answered - len(pause.Calls),
			Resumes: pause.Sequence,
			Cancel:  resume.Cancel,
		},
	}
	if resume.Cancel {
		return next, nil // It has no grants, so it works even if they have been withdrawn.
	}
	next.grants = pause.Grants
	var err error
	next.pausing.Replies, err = s.replies(ctx, resume.Answers)
	return next, err
}

// replies turns a resume's answers into messages, in the order of the pending calls.
func (s *SessionTerms) replies(ctx context.Context, answers []sandbox.Answer) ([]sandbox.Reply, error) {
	pause := s.Pause
	byID := make(map[string]sandbox.Answer, len(answers))
	for _, answer := range answers {
		byID[answer.ID] = answer
	}
	// What is sent comes from the stored result, which is what the approver was shown.
	var pending []sandbox.PendingCall
	if slices.ContainsFunc(answers, func(a sandbox.Answer) bool { return a.Approved }) {
		var err error
		pending, err = s.Pending(ctx)
		if err != nil {
			return nil, err
		}
	}
	replies := make([]sandbox.Reply, len(pause.Calls))
	for i, call := range pause.Calls {
		answer, given := byID[pause.id(i)]
		reply := &replies[i]
		reply.Ticket = call.Ticket
		switch {
		case !given || len(answers) != len(pause.Calls):
			return nil, sandbox.Refuse(sandbox.ReasonRequest, "a resume needs one answer for each of the pending calls, whose IDs are %s to %s", pause.id(0), pause.id(len(pause.Calls)-1))
		case answer.Denied:
			reply.Message = apicall.ErrDenied.Encode()
		case call.Approval != answer.Approved:
			return nil, sandbox.Refuse(sandbox.ReasonRequest, "the answer %s is of the wrong kind: an approval takes a decision, and a tool an output, an error or a denial", answer.ID)
		case answer.Approved:
			reply.Approved = true
			reply.Message = apicall.EncodeApproved(pending[i].Approval, call.Save)
		case answer.Error != "":
			reply.Message = apicall.Fail(apicall.CodeTool, "%s", answer.Error).Encode()
		default:
			reply.Message = apicall.EncodeToolOutput(answer.Output)
		}
	}
	return replies, nil
}

// wholeTimeout is the time limit as the cell's request gave it.
func (l *leg) wholeTimeout() time.Duration {
	if l.before == nil {
		return l.timeout
	}
	return l.before.Timeout
}

// spent is what earlier legs have used of the grants' budgets.
func (l *leg) spent() []byte {
	if l.before == nil {
		return nil
	}
	return l.before.Spent
}

// pause returns the pause that the leg has ended in, and the pending calls for its result.
func (l *leg) pause(sequence uint64, waiting []sandbox.WaitingCall, ran time.Duration, spent []byte) (*Pause, []sandbox.PendingCall) {
	before := l.before
	pause := &Pause{
		PauseInfo: sandbox.PauseInfo{Sequence: sequence, FirstSequence: cmp.Or(before.FirstSequence, sequence), Grants: before.Grants},
		Tools:     before.Tools,
		Timeout:   before.Timeout,
		Ran:       before.Ran + ran,
		Spent:     spent,
		Answered:  before.Answered + len(before.Calls),
	}
	pending := make([]sandbox.PendingCall, len(waiting))
	for i, call := range waiting {
		pause.Calls = append(pause.Calls, PausedCall{Ticket: call.Ticket, Approval: call.Call.Approval != nil, Save: call.Save})
		pending[i] = call.Call
		pending[i].ID = pause.id(i)
	}
	return pause, pending
}

// pendingBytes is about how much room the pending calls take in an answer.
func pendingBytes(pending []sandbox.PendingCall) (bytes int64) {
	for _, call := range pending {
		bytes += int64(len(call.Input))
		if call.Approval != nil {
			bytes += int64(len(call.Approval.Body) + len(call.Approval.Path))
		}
	}
	return bytes
}
