package sandbox

import "time"

// Usage is what one end user's sessions have used, or all the sessions of a caller.
type Usage struct {
	// User is the caller's name for the end user. It is empty in the caller's total.
	User string
	// Sessions and StoredBytes are what is held now.
	Sessions    int64
	StoredBytes int64
	// Calls counts the calls that have a record, and Running adds up their [Result.Duration]. They do
	// not fall when a session ends.
	Calls   int64
	Running time.Duration
}
