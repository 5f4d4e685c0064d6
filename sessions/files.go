package sessions

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// WriteFiles puts files into the work directory, as a call that joins the chain.
func (s *Session) WriteFiles(ctx context.Context, files ...sandbox.File) (sandbox.Result, error) {
	return s.Run(ctx, sandbox.Request{Files: files, FilesOnly: true})
}

// ListFiles returns the work directory's regular files, sorted by path. It waits for
// its turn like a call.
func (s *Session) ListFiles(ctx context.Context) ([]sandbox.FileInfo, error) {
	done, err := s.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if s.instance == nil {
		return nil, nil
	}
	return s.instance.ListFiles(ctx)
}

// ReadFile returns a file of at most [sandbox.Limits.FileBytes]. It waits for its
// turn like a call.
func (s *Session) ReadFile(ctx context.Context, path string) ([]byte, error) {
	path, err := dispatch.CleanPath(path)
	if err != nil {
		return nil, err
	}
	done, err := s.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	if s.instance == nil {
		return nil, dispatch.FileNotFound(path)
	}
	return s.instance.ReadFile(ctx, path)
}
