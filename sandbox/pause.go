package sandbox

import "time"

// Pausable lets a session's cell pause, with [OutcomePaused], once it can do nothing more without a tool's
// answer or an approval. Until a [Resume], the session refuses other code.
type Pausable struct {
	// Tools are the application's tools that the code may call, as tools.NAME.
	Tools []string
}

// A PendingCall is something that a paused cell waits for: either a tool, or an approval.
type PendingCall struct {
	// ID is that of no other pending call of this cell.
	ID string
	// Tool is the tool's name. Input is JSON that the code chose, so check it before use.
	Tool, Input string
	// Approval is nil for a tool's call.
	Approval *Approval
}

// An Approval is an API call that has not been sent. If it is approved, exactly this is sent, along with the
// grant's own headers and credential.
type Approval struct {
	Grant, Method string
	// Path has the query, and its bound parameters are filled in.
	Path string
	// Headers are each like "content-type: application/json", sorted.
	Headers []string
	Body    []byte
}

// A Resume goes on with a session's paused cell, under the grants, the tools and what is left of the time limit
// of the request that began it. It has either an answer for each pending call, or Cancel.
type Resume struct {
	Answers []Answer
	// Cancel interrupts the cell.
	Cancel bool
	// Sequence, if set, has the request refused unless the cell is paused at that record. Without it, a late
	// answer could reach a later cell.
	Sequence uint64
}

// An Answer answers the [PendingCall] with that ID. Set exactly one of its other fields.
type Answer struct {
	ID string
	// Output is what a tool returned, as JSON.
	Output string
	// Error says why a tool failed. The code gets it as an error that it can catch.
	Error string
	// Approved sends an API call that waits for approval. Denied fails such a call, or a tool's.
	Approved, Denied bool
}

// PauseInfo describes a session's paused cell.
type PauseInfo struct {
	// Sequence is that of the record whose result lists the pending calls. FirstSequence is that of the request
	// that began the cell.
	Sequence, FirstSequence uint64
	// Grants are those that the cell has.
	Grants []string
	// Expires is when the pause ends by itself.
	Expires time.Time
	// Claimed reports whether someone has said that they are running its tools.
	Claimed bool
}

// Pausing is what an [Instance] needs of a call that may pause. While an Instance has a paused cell, it must keep
// that through a call that only writes files, and drop it before it runs any other code.
type Pausing struct {
	// Tools are those that the code may call, and Room is how many more calls it may wait for.
	Tools []string
	Room  int
	// Resumes is the [Call.Sequence] of the call that paused, or zero for a new cell. If the Instance does not
	// have that cell, the outcome is [OutcomeLost] and no reply is used.
	Resumes uint64
	// Cancel interrupts the paused cell. Otherwise there is a reply for each of its waiting calls.
	Cancel  bool
	Replies []Reply
}

// A WaitingCall is a pending call, as an [Instance] reports it.
type WaitingCall struct {
	// Ticket is the Instance's own name for the call.
	Ticket uint64
	// Call has no ID yet.
	Call PendingCall
	// Save means that the code wants an API call's answer as a file.
	Save bool
}

// A Reply is for the [WaitingCall] with that Ticket.
type Reply struct {
	Ticket uint64
	// Message is the answer for the code. If Approved is set, it is instead a request for the [Host].
	Message  []byte
	Approved bool
}
