package sessions

import (
	"context"
	"errors"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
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
	found := false
	err = s.withFiles(ctx, func(reader fileReader) (err error) {
		content, err = reader.ReadFile(ctx, path)
		found = err == nil
		return err
	})
	if err == nil && !found {
		err = check.FileNotFound(path) // The session has nothing stored.
	}
	if err != nil {
		return nil, err
	}
	return content, nil
}

// withFiles calls use with the session's work directory, during a turn. For a session that has nothing
// stored it starts no sandbox, and may not call use.
func (s *Session) withFiles(ctx context.Context, use func(fileReader) error) error {
	m := s.manager
	return s.inTurn(ctx, func(t *turn) error {
		_ = m.touch(ctx, t.row) // The error is ignored, so that reading works on a full disk.
		// A read takes no claim, so it must leave alone a box that another daemon may be using.
		mayBeInUse := m.shared() && m.traits.sharesBoxes
		if t.instance != nil && !mayBeInUse {
			if err := use(t.instance); !errors.Is(err, sandbox.ErrSandboxGone) {
				return err
			}
			t.dropInstance(false)
		}
		if len(t.row.PartsSum) == 0 {
			return nil
		}
		release, err := t.admit(ctx)
		if err != nil {
			return err
		}
		defer release()
		if !m.traits.sharesBoxes {
			return t.withInstance(ctx, func() error { return use(t.instance) })
		}
		// A new box could cost another session its own, and with that its variables.
		memory := admit.NewLease(ctx)
		defer memory.Release()
		parts, _, err := m.loadParts(ctx, t.row, memory, admit.BeforeCode)
		if err != nil {
			return err
		}
		return use(storedFiles{parts, &m.dispatcher.Description.Limits})
	})
}
