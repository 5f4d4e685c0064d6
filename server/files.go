package server

import (
	"context"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// This file has the handlers of the procedures that are about a session's files.

func (s service) ListFiles(ctx context.Context, msg *pb.ListFilesRequest) (*pb.ListFilesResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.ListFilesResponse, error) {
		files, err := session.ListFiles(ctx)
		return &pb.ListFilesResponse{Files: protoconv.Map(files, protoconv.EncodeFileInfo)}, err
	})
}

func (s service) ReadFile(ctx context.Context, msg *pb.ReadFileRequest) (*pb.ReadFileResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.ReadFileResponse, error) {
		read, err := session.ReadRange(ctx, msg.GetPath(), int64(msg.GetOffset()), int64(msg.GetLength()))
		return &pb.ReadFileResponse{
			RequestId:  callOf(ctx).id,
			Path:       msg.GetPath(),
			Content:    read.Content,
			Sha256:     record.Hash(read.Content),
			FileSize:   uint64(read.FileSize),
			FileSha256: read.FileSHA256,
		}, err
	})
}

func (s service) UploadPart(ctx context.Context, msg *pb.UploadPartRequest) (*pb.UploadPartResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.UploadPartResponse, error) {
		upload := protoconv.DecodeUpload(msg.GetUpload())
		if err := check.Upload(upload); err != nil {
			return nil, err
		}
		received, partBytes, err := session.UploadPart(ctx, *upload, int64(msg.GetOffset()), msg.GetContent())
		return &pb.UploadPartResponse{RequestId: callOf(ctx).id, Received: uint64(received), PartBytes: uint64(partBytes)}, err
	})
}
