package client

import (
	"context"
	"io"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/transfer"
	"github.com/plimsoll-sandbox/plimsoll/record"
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

// Upload writes size bytes from r to a path in the work directory, as one call that joins the chain. The
// file can be as large as [sandbox.Limits.DiskBytes], and one that has no room is refused before it is sent.
// It reads r twice, and holds one part at a time. It goes on after a broken connection, and so does a later
// Upload of the same content, even from another process.
func (s *Session) Upload(ctx context.Context, path string, r io.ReaderAt, size int64, options sandbox.TransferOptions) (sandbox.Result, error) {
	return transfer.Upload(ctx, receiver{s}, path, r, size, options)
}

// receiver keeps UploadPart out of Session's API.
type receiver struct{ *Session }

func (r receiver) UploadPart(ctx context.Context, upload sandbox.Upload, offset int64, content []byte) (received, partBytes int64, _ error) {
	if err := check.Upload(&upload); err != nil {
		return 0, 0, err
	}
	msg, requestID, err := ask(ctx, r.client, r.client.rpc.UploadPart, &pb.UploadPartRequest{
		Protocol:  protoconv.Protocol,
		SessionId: r.id,
		Upload:    protoconv.EncodeUpload(&upload),
		Offset:    uint64(offset),
		Content:   content,
	})
	if err == nil && (msg.GetRequestId() != requestID || msg.GetReceived() > uint64(upload.Size)) {
		err = errOtherAnswer
	}
	return int64(msg.GetReceived()), int64(msg.GetPartBytes()), err
}

// Download writes a file of any size to w, and returns its size. It fails with [sandbox.ErrFileChanged] if
// the file changes meanwhile, and with a [*record.Error] if the whole does not match its hash. After an
// error, discard what was written.
func (s *Session) Download(ctx context.Context, path string, w io.Writer, options sandbox.TransferOptions) (int64, error) {
	return transfer.Download(ctx, s, path, w, options)
}

// ListFiles returns the work directory's regular files, sorted by path.
func (s *Session) ListFiles(ctx context.Context) ([]sandbox.FileInfo, error) {
	msg, _, err := ask(ctx, s.client, s.client.rpc.ListFiles, &pb.ListFilesRequest{
		Protocol:  protoconv.Protocol,
		SessionId: s.id,
	})
	decode := func(f *pb.FileInfo) sandbox.FileInfo {
		return sandbox.FileInfo{Path: f.GetPath(), Size: int64(f.GetSize())}
	}
	return protoconv.Map(msg.GetFiles(), decode), err
}

// ReadFile returns a file of at most [sandbox.Limits.FileBytes], checked against its hash. A read leaves no
// record. A path that is not a regular file gives [sandbox.ErrFileNotFound].
func (s *Session) ReadFile(ctx context.Context, path string) ([]byte, error) {
	read, err := s.ReadRange(ctx, path, 0, 0)
	return read.Content, err
}

// ReadRange is like [Session.ReadFile], for length bytes from an offset. It returns fewer if the file ends,
// and at most [sandbox.Limits.FileBytes]. A length of zero means the rest of the file.
func (s *Session) ReadRange(ctx context.Context, path string, offset, length int64) (sandbox.FileRange, error) {
	if _, err := check.CleanPath(path); err != nil {
		return sandbox.FileRange{}, err
	}
	msg, requestID, err := ask(ctx, s.client, s.client.rpc.ReadFile, &pb.ReadFileRequest{
		Protocol:  protoconv.Protocol,
		SessionId: s.id,
		Path:      path,
		Offset:    uint64(offset),
		Length:    uint64(length),
	})
	switch {
	case err != nil:
		return sandbox.FileRange{}, err
	case msg.GetRequestId() != requestID || msg.GetPath() != path:
		return sandbox.FileRange{}, errOtherAnswer
	case record.Hash(msg.GetContent()) != msg.GetSha256():
		return sandbox.FileRange{}, &record.Error{Check: record.CheckOutput, Detail: "the file does not match its hash"}
	}
	return sandbox.FileRange{Content: msg.GetContent(), FileSize: int64(msg.GetFileSize()), FileSHA256: msg.GetFileSha256()}, nil
}
