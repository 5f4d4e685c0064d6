package box

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// ListFiles returns the work directory's regular files, sorted. It leaves out any whose name the API
// would not accept.
func (in *instance) ListFiles(ctx context.Context) (files []sandbox.FileInfo, _ error) {
	m, err := in.query(ctx, &protocol.Message{Kind: protocol.List})
	if err != nil {
		return nil, err
	}
	if m.Kind == protocol.Refused {
		return nil, sandbox.Refuse(sandbox.ReasonRequest, "the work directory has too many files to list")
	}
	for entry := range strings.SplitSeq(string(m.Blob(0)), "\x00") {
		number, name, _ := strings.Cut(entry, " ")
		bytes, err := strconv.ParseUint(number, 10, 63)
		if err != nil {
			continue
		}
		if name, err := check.CleanPath(name); err == nil {
			files = append(files, sandbox.FileInfo{Path: name, Size: int64(bytes)})
		}
	}
	slices.SortFunc(files, func(a, b sandbox.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func (in *instance) ReadFile(ctx context.Context, path string) ([]byte, error) {
	// The file's size is not known until it has come.
	largest := admit.NewLease(ctx)
	defer largest.Release()
	if err := largest.Resize(ctx, in.limits().FileBytes, admit.BeforeCode); err != nil {
		return nil, err
	}
	m, err := in.query(ctx, &protocol.Message{Kind: protocol.Read, Blobs: [][]byte{[]byte(path)}})
	if err == nil {
		err = check.ReadSize(path, max(m.Size, int64(len(m.Blob(0)))), in.limits())
	}
	if err != nil {
		return nil, err
	}
	if m.Kind == protocol.Refused {
		return nil, check.FileNotFound(path)
	}
	if err := admit.Reserve(ctx, admit.AnswerCopies*int64(len(m.Blob(0))), admit.BeforeCode); err != nil {
		return nil, err
	}
	return m.Blob(0), nil
}

// query sends a request that runs no guest code.
func (in *instance) query(ctx context.Context, request *protocol.Message) (answer *protocol.Message, _ error) {
	if err := in.occupy(ctx); err != nil {
		return nil, err
	}
	defer in.vacate()
	in.mu.Lock()
	defer in.unlockAndIdle()
	if err := in.ensureRunning(ctx); err != nil {
		return nil, err
	}
	err := in.withSlack(func(ctx context.Context) (err error) {
		answer, err = in.conn.roundTrip(ctx, request, nil)
		return err
	})
	if err != nil {
		in.destroyBox()
		return nil, errGone
	}
	return answer, nil
}
