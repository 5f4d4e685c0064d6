package sandbox

import "context"

// Saved is a session's sandbox as it is stored. [Instance.Save] returns one that has only what has
// changed.
type Saved struct {
	// Parts are the named pieces of the state. A part whose name starts with [PartFile] means the same to
	// every provider, and all others are the provider's own. In a set of changes, a nil value removes its
	// part. The bytes are shared with the store, so they must not be changed afterwards.
	Parts map[string][]byte
	// Box is how a provider finds a living sandbox again. It is empty if there is none.
	Box string
}

// PartFile starts the name of each entry of the work directory. docs/sessions.md has the format.
const PartFile = "file:"

// Assets keeps what many sessions' states depend on, such as an engine, by its SHA-256.
type Assets interface {
	// Put stores content under its digest, in lower-case hex.
	Put(ctx context.Context, sha256 string, content []byte) error
	// Get returns only content that has this digest.
	Get(ctx context.Context, sha256 string) ([]byte, error)
}
