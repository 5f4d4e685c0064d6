package sessions

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// WriteFiles puts files into the work directory, as a call that joins the chain.
func (s *Session) WriteFiles(ctx context.Context, files ...sandbox.File) (sandbox.Result, error) {
	return s.Run(ctx, sandbox.Request{Files: files, FilesOnly: true})
}

// ListFiles returns the work directory's regular files, sorted by path. It waits for
// its turn like a call.
func (s *Session) ListFiles(ctx context.Context) (files []sandbox.FileInfo, err error) {
	err = s.withFiles(ctx, func(reader fileReader) (err error) {
		files, err = reader.ListFiles(ctx)
		return err
	})
	return files, err
}

// ReadFile returns a file of at most [sandbox.Limits.FileBytes]. It waits for its turn like a call. A path
// that is not a regular file gives [sandbox.ErrFileNotFound].
func (s *Session) ReadFile(ctx context.Context, path string) (content []byte, err error) {
	path, err = check.CleanPath(path)
	if err != nil {
		return nil, err
	}
	// This error stands if the session has nothing stored, in which case the function below is not called.
	missing := check.FileNotFound(path)
	err = s.withFiles(ctx, func(reader fileReader) error {
		content, missing = reader.ReadFile(ctx, path)
		return missing
	})
	if err != nil {
		return nil, err
	}
	return content, missing
}

// withFiles calls use with the session's work directory, during a turn. For a session that has nothing
// stored it starts no sandbox, and does not call use.
func (s *Session) withFiles(ctx context.Context, use func(fileReader) error) error {
	return s.inTurn(ctx, func(t *turn) error {
		_ = s.manager.touch(ctx, t.row) // The error is ignored, so that reading works on a full disk.
		// A read takes no claim, so it must leave alone a box that another daemon may be using.
		fromStore := s.manager.shared() && s.manager.traits.sharesBoxes
		if t.instance == nil || fromStore {
			if len(t.row.PartsSum) == 0 {
				return nil
			}
			release, err := t.admit(ctx)
			if err != nil {
				return err
			}
			defer release()
		}
		if fromStore {
			parts, _, err := s.manager.loadParts(ctx, t.row)
			if err != nil {
				return err
			}
			return use(storedFiles{parts, &s.manager.dispatcher.Description.Limits})
		}
		return t.withInstance(ctx, func() error { return use(t.instance) })
	})
}
