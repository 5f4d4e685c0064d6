package sessions

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A fileReader reads a work directory. Both a [sandbox.Instance] and [storedFiles] are one.
type fileReader interface {
	ListFiles(ctx context.Context) ([]sandbox.FileInfo, error)
	ReadFile(ctx context.Context, path string) ([]byte, error)
}

// storedFiles reads a work directory from its stored parts, with no sandbox.
type storedFiles struct {
	parts  map[string][]byte
	limits *sandbox.Limits
}

func (s storedFiles) regular(path string) (content []byte, ok bool) {
	entry, err := savedfile.Decode(s.parts[sandbox.PartFile+path])
	return entry.Data, err == nil && entry.Kind == savedfile.Regular
}

func (s storedFiles) ListFiles(context.Context) (files []sandbox.FileInfo, _ error) {
	for _, name := range slices.Sorted(maps.Keys(s.parts)) {
		path, err := check.CleanPath(strings.TrimPrefix(name, sandbox.PartFile))
		if err != nil || !isFile(name) {
			continue
		}
		if content, ok := s.regular(path); ok {
			files = append(files, sandbox.FileInfo{Path: path, Size: int64(len(content))})
		}
	}
	return files, nil
}

func (s storedFiles) ReadFile(ctx context.Context, path string) ([]byte, error) {
	content, ok := s.regular(path)
	if !ok {
		return nil, check.FileNotFound(path)
	}
	if err := check.ReadSize(path, int64(len(content)), s.limits); err != nil {
		return nil, err
	}
	if err := admit.Reserve(ctx, admit.AnswerCopies*int64(len(content)), admit.BeforeCode); err != nil {
		return nil, err
	}
	return content, nil
}
