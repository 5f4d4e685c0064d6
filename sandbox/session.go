package sandbox

import "time"

// SessionInfo is what is stored about a session.
type SessionInfo struct {
	// ID is random, and Key is the owner's own name for the session, if it gave one. Keep ID out of logs.
	ID, Key string
	// User is the owner's name for the end user. It may be empty.
	User string
	// Attributes are facts about the end user, such as a tenant, that a grant can bind.
	Attributes map[string]string
	// MinimumIsolation is the floor for every call in the session.
	MinimumIsolation Isolation
	// Grants are the grants that the session's calls may name, sorted.
	Grants []string
	// A session expires some time after LastUsed.
	Created, LastUsed time.Time
	// Sequence is the number of records in the session's chain.
	Sequence uint64
	// StoredBytes is how much the session's calls and state count against the quotas.
	StoredBytes int64
	// Pause is nil unless a cell is paused.
	Pause *PauseInfo
	// EarlierStates are what a rewind can go back to, oldest first.
	EarlierStates []EarlierState
	// Origin is set for a fork.
	Origin Origin
}

// An UnfinishedCall is a session's call that has no answer yet.
type UnfinishedCall struct {
	// RequestID is what to interrupt the call by, or to ask for its answer with.
	RequestID string
	// Running is false while the call waits for its turn, or for room on the daemon.
	Running bool
	// Language is zero unless the call is a cell.
	Language Language
	// Code is the first 8 KiB of a cell's source, and CodeTruncated says whether there is more.
	Code          string
	CodeTruncated bool
}
