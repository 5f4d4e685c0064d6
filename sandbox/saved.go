package sandbox

import "context"

// Saved is a session's sandbox as it is stored, or the changes to that.
type Saved struct {
	// Parts are by name. One whose name starts with [PartFile] means the same to every
	// provider. The rest are the provider's own. Among changes, nil is a removal. The bytes
	// must not be changed afterwards.
	Parts map[string][]byte
	// Box is how a provider finds a living sandbox again. It is empty if there is none.
	Box string
}

// PartFile starts the name of each entry of the work directory. docs/sessions.md has the format.
const PartFile = "file:"

// Assets keeps what many sessions' states depend on, such as an engine, by its SHA-256.
type Assets interface {
	Put(ctx context.Context, sha256 string, content []byte) error
	// Get returns only content that has this digest.
	Get(ctx context.Context, sha256 string) ([]byte, error)
}
