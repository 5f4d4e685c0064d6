package wasm

// This file turns one file or folder into its stored part, and back.

import (
	"context"
	"errors"
	"path"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// saveFile returns the stored form of a file or a folder, or nil if it no longer exists. It stores the new
// chunks of a large file.
func (in *instance) saveFile(ctx context.Context, name string) ([]byte, error) {
	s := &in.saveState
	earlier := s.memos[name]
	delete(s.memos, name)
	e, err := in.files.Stat(name)
	if err != nil {
		return nil, nil //nolint:nilerr // The path is gone, and so is its part.
	}
	if e.Dir {
		return savedfile.Entry{Kind: savedfile.Folder, Mode: 0o755, Modified: e.Modified}.Encode(), nil
	}
	entry := savedfile.Entry{Kind: savedfile.Regular, Mode: 0o644, Modified: e.Modified, List: e.Stored}
	switch {
	case e.Stored != nil:
	case in.chunks == nil || e.Size <= savedfile.MaxInline:
		entry.Data = e.Data()
	default:
		if s.memos == nil {
			s.memos = map[string]chunk.Memo{}
		}
		put := func(c chunk.Chunk) error { return in.chunks.Put(ctx, c) }
		entry.List, s.memos[name], err = chunk.Split(e.Reader(), earlier, put)
	}
	return entry.Encode(), err
}

// restoreFile writes one stored file or folder. It skips a symbolic link, which a session may have
// made in a box, because this file system has none. The link stays in the store.
func (in *instance) restoreFile(root, below string, value []byte) error {
	name := root + path.Clean("/"+below)
	entry, err := savedfile.Decode(value)
	if err == nil {
		err = in.files.MkdirAll(path.Dir(name), entry.Modified)
	}
	switch {
	case err != nil || entry.Kind == savedfile.Link:
		return err
	case entry.Kind == savedfile.Folder:
		return in.files.MkdirAll(name, entry.Modified)
	case entry.List == nil:
		return in.files.Adopt(name, entry.Data, entry.Modified)
	case in.chunks == nil:
		return errors.New("it is a list of chunks, which only package sessions can restore")
	}
	return in.files.Link(name, entry.List, entry.Modified)
}
