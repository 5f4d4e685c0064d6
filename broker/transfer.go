package broker

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// transfer moves one piece of a file between the code and the run's spool.
func (r *Run) transfer(ctx context.Context, req *apicall.Request) (apicall.Answer, *apicall.Error) {
	step := req.Transfer
	file, failure := r.fileFor(ctx, step)
	if failure != nil {
		return apicall.Answer{}, failure
	}
	switch step.Op {
	case "write":
		if failure := file.write(req.Body); failure != nil {
			r.spool.remove(file)
			return apicall.Answer{}, failure
		}
		content, _ := file.content()
		return apicall.Answer{File: &apicall.File{ID: file.id, Size: content.Size()}}, nil
	case "read":
		piece, failure := readPiece(ctx, file, step.Offset)
		return apicall.Answer{Body: piece}, failure
	case "close":
		r.spool.remove(file)
		return apicall.Answer{}, nil
	}
	return apicall.Answer{}, apicall.Fail(apicall.CodeRequest, "a transfer's op is write, read or close")
}

// fileFor returns the file that a transfer names, or the new one that it asks for.
func (r *Run) fileFor(ctx context.Context, step *apicall.Transfer) (*spoolFile, *apicall.Error) {
	if step.Op != "write" || step.File != 0 {
		return r.spool.find(step.File)
	}
	takesFiles := func(g *activeGrant) bool {
		return slices.ContainsFunc(g.routes, func(r *route) bool { return r.Multipart })
	}
	if !slices.ContainsFunc(r.grants, takesFiles) {
		return nil, apicall.Fail(apicall.CodeRoute, "no granted route takes files: one would need multipart: true")
	}
	file, failure := r.spool.create(ctx)
	if failure == nil {
		file.released.Store(true)
	}
	return file, failure
}

func readPiece(ctx context.Context, file *spoolFile, offset int64) ([]byte, *apicall.Error) {
	content, _ := file.content()
	if offset < 0 || offset > content.Size() {
		return nil, apicall.Fail(apicall.CodeRequest, "the offset is outside the file")
	}
	length := min(content.Size()-offset, transferBytes)
	// The piece and the message for the code each need room.
	if admit.Reserve(ctx, 2*length, admit.DuringCode) != nil {
		return nil, errNoMemory
	}
	piece := make([]byte, length)
	if _, err := content.ReadAt(piece, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, file.run.spoolFailure(err)
	}
	return piece, nil
}
