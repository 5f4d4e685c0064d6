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
func (s *Session) ListFiles(ctx context.Context) (files []sandbox.FileInfo, err error) {
	err = s.withFiles(ctx, func(instance sandbox.Instance) (err error) {
		files, err = instance.ListFiles(ctx)
		return err
	})
	return files, err
}

// ReadFile returns a file of at most [sandbox.Limits.FileBytes]. It waits for its
// turn like a call.
func (s *Session) ReadFile(ctx context.Context, path string) (content []byte, err error) {
	if path, err = dispatch.CleanPath(path); err != nil {
		return nil, err
	}
	missing := dispatch.FileNotFound(path)
	err = s.withFiles(ctx, func(instance sandbox.Instance) error {
		content, missing = instance.ReadFile(ctx, path)
		return missing
	})
	if err != nil {
		return nil, err
	}
	return content, missing
}

// withFiles starts no sandbox for a session that has nothing stored.
func (s *Session) withFiles(ctx context.Context, use func(sandbox.Instance) error) error {
	return s.inTurn(ctx, func(t *turn) error {
		_ = s.manager.touch(ctx, t.row) // Reading must work on a full disk.
		if t.instance == nil {
			if len(t.row.PartsSum) == 0 {
				return nil
			}
			release, err := t.admit(ctx)
			if err != nil {
				return err
			}
			defer release()
		}
		return t.withInstance(ctx, func() error { return use(t.instance) })
	})
}
