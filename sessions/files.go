package sessions

import (
	"context"
	"errors"
	"io"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/transfer"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// WriteFiles puts files into the work directory, as a call that joins the chain.
func (s *Session) WriteFiles(ctx context.Context, files ...sandbox.File) (sandbox.Result, error) {
	return s.Run(ctx, sandbox.Request{Files: files, FilesOnly: true})
}

// RemoveFiles removes regular files from the work directory, as a call that joins the chain. If a path is
// not one, it removes none, and gives [sandbox.ErrFileNotFound]. It works even when a quota is full.
func (s *Session) RemoveFiles(ctx context.Context, paths ...string) (sandbox.Result, error) {
	return s.Run(ctx, sandbox.Request{Remove: paths, FilesOnly: true})
}

// ListFiles returns the work directory's regular files, sorted by path. It waits for its turn like a
// call. It wakes a sandbox that has snapshots, so that the next call finds it ready.
func (s *Session) ListFiles(ctx context.Context) (files []sandbox.FileInfo, err error) {
	m := s.manager
	err = s.inTurn(ctx, func(t *turn) error {
		_ = m.touch(ctx, t.row) // The error is ignored, so that reading works on a full disk.
		list := func() (err error) {
			files, err = t.instance.ListFiles(ctx)
			return err
		}
		// Listing takes no claim, so it must leave alone a box that another daemon may be using.
		mayBeInUse := m.shared() && m.traits.sharesBoxes
		// Nor may it drop a sandbox that was evicted, and has a checkpoint still to store.
		if t.instance != nil && !mayBeInUse && m.checkpoints == nil {
			if err := list(); !errors.Is(err, sandbox.ErrSandboxGone) {
				return err
			}
			t.dropInstance(false)
		}
		if len(t.row.PartsSum) == 0 {
			return nil
		}
		if m.traits.sharesBoxes {
			// A new box could cost another session its own, and with that its variables.
			files, err = t.listStored(ctx)
			return m.refusal(ctx, err)
		}
		release, err := t.admit(ctx)
		if err != nil {
			return err
		}
		defer release()
		return t.withInstance(ctx, list)
	})
	return files, err
}

// ReadFile returns a file of at most [sandbox.Limits.FileBytes]. It waits for its turn like a call. A path
// that is not a regular file gives [sandbox.ErrFileNotFound].
func (s *Session) ReadFile(ctx context.Context, path string) (content []byte, err error) {
	read, err := s.ReadRange(ctx, path, 0, 0)
	return read.Content, err
}

// ReadRange is like [Session.ReadFile], for length bytes from an offset. It returns fewer if the file ends,
// and at most [sandbox.Limits.FileBytes]. A length of zero means the rest of the file.
func (s *Session) ReadRange(ctx context.Context, path string, offset, length int64) (read sandbox.FileRange, err error) {
	path, err = check.CleanPath(path)
	if err != nil {
		return read, err
	}
	if offset < 0 || length < 0 {
		return read, sandbox.Refuse(sandbox.ReasonRequest, "a range's offset and length cannot be negative")
	}
	m := s.manager
	err = s.inTurn(ctx, func(t *turn) error {
		_ = m.touch(ctx, t.row) // The error is ignored, so that reading works on a full disk.
		read, err = t.readStored(ctx, path, offset, length)
		return m.refusal(ctx, t.unlessChanged(ctx, err))
	})
	return read, err
}

// Download writes a file of any size to w, and returns its size. It fails if the file changes meanwhile, or
// does not match its hash. After an error, discard what was written.
func (s *Session) Download(ctx context.Context, path string, w io.Writer, options sandbox.TransferOptions) (int64, error) {
	return transfer.Download(ctx, s, path, w, options)
}
