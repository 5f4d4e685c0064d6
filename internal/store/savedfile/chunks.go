package savedfile

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Chunks is where one session keeps the content of its large files. A sandbox may use it only during
// Start, Exec and Save.
type Chunks interface {
	// Get returns only content that has the ref's hash.
	Get(ctx context.Context, ref chunk.Ref) ([]byte, error)
	// Put stores a chunk, unless the session has it. It lasts only if the next Save names it. Put does not
	// keep the data.
	Put(ctx context.Context, c chunk.Chunk) error
	// Upload returns the content of the running call's [sandbox.Request.Upload].
	Upload() *chunk.List
}

// A ChunkedBackend is a [sandbox.Backend] whose sandboxes take and give entries that are lists of chunks,
// and carry out a request's Upload and Remove. Any other backend is given whole files.
type ChunkedBackend interface {
	// StartChunked is [sandbox.Backend.Start], for a session that has chunks.
	StartChunked(ctx context.Context, options sandbox.StartOptions, chunks Chunks) (sandbox.Instance, error)
}

// Load returns the whole of a file that is a list.
func Load(ctx context.Context, list *chunk.List, from Chunks) ([]byte, error) {
	size := list.Size()
	return list.AppendRange(make([]byte, 0, size), 0, size, func(ref chunk.Ref) ([]byte, error) { return from.Get(ctx, ref) })
}
