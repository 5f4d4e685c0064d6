package sandbox

// A Rewind puts a session's variables and files back to how an earlier record left them. It is itself the chain's
// next record, so no history is erased. It ends any paused cell.
type Rewind struct {
	// ToSequence is that record's place in the chain. Zero is how the session began.
	ToSequence uint64
	// AllowFilesOnly lets the rewind end the interpreters if their variables cannot be brought back. The result's
	// [State.StateKept] is then false. Without it, such a rewind is refused with [ErrNotExact].
	AllowFilesOnly bool
}

// An EarlierState is one that a session can be rewound to, or forked at.
type EarlierState struct {
	// Sequence is that of the record which left it.
	Sequence uint64
	// Exact reports whether it has the variables, or there were none. Otherwise it has only the files.
	Exact bool
}

// A LastingCall is a call that the code made, and that a rewind cannot undo. It is either an API call that changes
// something, or a call of a tool.
type LastingCall struct {
	// Sequence is that of the record whose result lists the call.
	Sequence uint64
	// API is nil for a tool's call.
	API *BrokeredCall
	// Tool is the tool's name. Input is the JSON that the code chose, cut to 1 KiB.
	Tool, Input string
	// Answered means that the tool gave an output or an error. Without it, the tool may or may not have run.
	Answered bool
}
