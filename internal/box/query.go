package box

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/internal/frame"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// ListFiles leaves out files whose names the API could not ask for.
func (in *instance) ListFiles(ctx context.Context) (files []sandbox.FileInfo, _ error) {
	m, err := in.query(ctx, &frame.Message{Kind: frame.List})
	if err != nil {
		return nil, err
	}
	if m.Kind == frame.Refused {
		return nil, sandbox.Refuse(sandbox.ReasonRequest, "the work directory has too many files to list")
	}
	for entry := range strings.SplitSeq(string(m.Blob(0)), "\x00") {
		number, name, _ := strings.Cut(entry, " ")
		if bytes, err := strconv.ParseUint(number, 10, 63); err == nil {
			if name, err := dispatch.CleanPath(name); err == nil {
				files = append(files, sandbox.FileInfo{Path: name, Size: int64(bytes)})
			}
		}
	}
	slices.SortFunc(files, func(a, b sandbox.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func (in *instance) ReadFile(ctx context.Context, path string) ([]byte, error) {
	m, err := in.query(ctx, &frame.Message{Kind: frame.Read, Blobs: [][]byte{[]byte(path)}})
	if err == nil {
		err = dispatch.CheckRead(path, max(m.Size, int64(len(m.Blob(0)))), in.limits())
	}
	if err != nil {
		return nil, err
	}
	if m.Kind == frame.Refused {
		return nil, dispatch.FileNotFound(path)
	}
	return m.Blob(0), nil
}

// query asks something that runs no code.
func (in *instance) query(ctx context.Context, request *frame.Message) (answer *frame.Message, _ error) {
	in.mu.Lock()
	defer in.rest()
	if err := in.wake(ctx); err != nil {
		return nil, err
	}
	err := in.withSlack(func(ctx context.Context) (err error) {
		answer, err = in.conn.ask(ctx, request, nil)
		return err
	})
	if err != nil {
		in.lose()
		return nil, errGone
	}
	return answer, nil
}
