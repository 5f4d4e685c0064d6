// Package admit shares a daemon between callers, and each caller's part between its end users.
//
// A [Gate] gives out slots, such as processors or boxes, and [Memory] gives out bytes. Both count
// what each [Share] holds, serve whoever holds least first, and keep some back for those who hold
// little. A request carries a [Ticket] in its context, through which all that works for the request
// draws on them.
package admit

// A Share is whom a resource is counted against: one end user of one caller.
type Share struct {
	Caller string
	kind   shareKind
	name   string
}

// shareKind keeps names of different kinds apart, so that no user's name can match a session's ID.
type shareKind int

const (
	callerKind shareKind = iota
	userKind
	sessionKind
	pageKind
	requestKind
)

// CallerShare is for what a caller does for no end user, such as its fresh runs.
func CallerShare(caller string) Share { return Share{Caller: caller} }

// SessionShare is for a caller's requests in a session. A session with no user is a user of its own.
func SessionShare(caller, user, sessionID string) Share {
	if user == "" {
		return Share{Caller: caller, kind: sessionKind, name: sessionID}
	}
	return Share{Caller: caller, kind: userKind, name: user}
}

// PageShare is for the requests that carry one session's tokens.
func PageShare(caller, sessionID string) Share {
	return Share{Caller: caller, kind: pageKind, name: sessionID}
}

// RequestShare is for a request whose end user is not known, as is so until its body has been read.
func RequestShare(caller, requestID string) Share {
	return Share{Caller: caller, kind: requestKind, name: requestID}
}

// isCaller reports whether this is a [CallerShare], which may use all that its caller may.
func (s Share) isCaller() bool { return s.kind == callerKind }
