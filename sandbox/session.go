package sandbox

import "time"

// SessionInfo is what is stored about a session.
type SessionInfo struct {
	// ID is random. Keep it out of logs.
	ID, Key string
	// User is its owner's name for the end user.
	User             string
	MinimumIsolation Isolation
	// Grants are those that its calls may name, sorted.
	Grants            []string
	Created, LastUsed time.Time
	// Sequence is the length of its chain.
	Sequence uint64
	// StoredBytes is what its calls and its state count against the quotas.
	StoredBytes int64
	// Origin is set for a fork.
	Origin Origin
}
