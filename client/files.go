package client

import (
	"context"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// WriteFiles puts files into the work directory, as a call that joins the chain.
func (s *Session) WriteFiles(ctx context.Context, files ...sandbox.File) (sandbox.Result, error) {
	return s.Run(ctx, sandbox.Request{Files: files, FilesOnly: true})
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

// ReadFile returns a file, checked against its hash. A read leaves no record. A path that is not a regular
// file gives [sandbox.ErrFileNotFound].
func (s *Session) ReadFile(ctx context.Context, path string) ([]byte, error) {
	if _, err := check.CleanPath(path); err != nil {
		return nil, err
	}
	msg, requestID, err := ask(ctx, s.client, s.client.rpc.ReadFile, &pb.ReadFileRequest{
		Protocol:  protoconv.Protocol,
		SessionId: s.id,
		Path:      path,
	})
	switch {
	case err != nil:
		return nil, err
	case msg.GetRequestId() != requestID || msg.GetPath() != path:
		return nil, errOtherAnswer
	case record.Hash(msg.GetContent()) != msg.GetSha256():
		return nil, &record.Error{Check: record.CheckOutput, Detail: "the file does not match its hash"}
	}
	return msg.GetContent(), nil
}
