// Package transfer sends and fetches a session's files in parts. The Go client and package sessions both
// use it, so a file goes the same way whether the session is on a daemon or in this process.
package transfer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// PartBytes is the usual size of a part. It is small enough for a slow link to send within a proxy's
// patience, and large enough that round trips do not matter on a fast one.
const PartBytes = 4 << 20

// maxRestarts is how often an upload may lose ground, as when another client writes the same content first.
const maxRestarts = 3

// A Receiver is a session that takes uploads.
type Receiver interface {
	sandbox.Runner
	UploadPart(ctx context.Context, upload sandbox.Upload, offset int64, content []byte) (received, partBytes int64, err error)
}

// Upload sends whatever the session lacks of a file, and then has it written.
func Upload(ctx context.Context, to Receiver, path string, from io.ReaderAt, size int64, options sandbox.TransferOptions) (sandbox.Result, error) {
	// The first question has no hash, so that a file with no room is refused before it is even read.
	upload := sandbox.Upload{Path: path, Size: size, SHA256: record.Hash(nil)}
	if _, _, err := to.UploadPart(ctx, upload, 0, nil); err != nil {
		return sandbox.Result{}, err
	}
	whole := sha256.New()
	if _, err := io.CopyN(whole, io.NewSectionReader(from, 0, size), size); err != nil {
		return sandbox.Result{}, unreadable(path, err)
	}
	upload.SHA256 = hex.EncodeToString(whole.Sum(nil))
	for restarts := 0; ; restarts++ {
		var res sandbox.Result
		err := sendParts(ctx, to, upload, from, options)
		if err == nil {
			res, err = to.Run(ctx, sandbox.Request{FilesOnly: true, Upload: &upload})
		}
		_, refused := sandbox.NotDispatchedReason(err)
		if !refused || !errors.Is(err, sandbox.ErrUploadNotFound) || restarts == maxRestarts {
			return res, err
		}
	}
}

func sendParts(ctx context.Context, to Receiver, upload sandbox.Upload, from io.ReaderAt, options sandbox.TransferOptions) error {
	var part []byte
	for offset := int64(0); ; {
		received, partBytes, err := to.UploadPart(ctx, upload, offset, part)
		if err != nil {
			return err
		}
		if len(part) > 0 && received <= offset {
			return sandbox.Refuse(sandbox.ReasonEnvironment, "%w: the session has lost the parts of %q that were sent", sandbox.ErrUploadNotFound, upload.Path)
		}
		report(options, received, upload.Size)
		if received >= upload.Size {
			return nil
		}
		offset = received
		part = make([]byte, min(max(partBytes, 1), PartBytes, upload.Size-offset))
		if n, err := from.ReadAt(part, offset); n < len(part) {
			return unreadable(upload.Path, err)
		}
	}
}

func unreadable(path string, err error) error {
	return sandbox.Refuse(sandbox.ReasonRequest, "the content of %q could not be read to its end: %w", path, err)
}

// A Source is a session whose files can be read in ranges.
type Source interface {
	ReadRange(ctx context.Context, path string, offset, length int64) (sandbox.FileRange, error)
}

// Download writes a whole file to w, and checks it against its hash. It withholds the last part until that
// has passed, so w never gets all of a file that is wrong.
func Download(ctx context.Context, from Source, path string, w io.Writer, options sandbox.TransferOptions) (written int64, _ error) {
	whole := sha256.New()
	var first sandbox.FileRange
	for {
		read, err := from.ReadRange(ctx, path, written, PartBytes)
		if err != nil {
			return written, err
		}
		if written == 0 {
			first = sandbox.FileRange{FileSize: read.FileSize, FileSHA256: read.FileSHA256}
		}
		if read.FileSHA256 != first.FileSHA256 {
			return written, fmt.Errorf("%q: %w", path, sandbox.ErrFileChanged)
		}
		whole.Write(read.Content)
		isLast := len(read.Content) == 0 || written+int64(len(read.Content)) >= first.FileSize
		if isLast && hex.EncodeToString(whole.Sum(nil)) != first.FileSHA256 {
			return written, &record.Error{Check: record.CheckOutput, Detail: "the file does not match its hash"}
		}
		n, err := w.Write(read.Content)
		written += int64(n)
		if err != nil {
			return written, err
		}
		report(options, written, first.FileSize)
		if isLast {
			return written, nil
		}
	}
}

func report(options sandbox.TransferOptions, done, total int64) {
	if options.OnProgress != nil {
		options.OnProgress(done, total)
	}
}
