package protoconv

import (
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func encodeFile(f sandbox.File) *pb.File { return &pb.File{Path: f.Path, Content: f.Content} }

func decodeFile(f *pb.File) sandbox.File {
	return sandbox.File{Path: f.GetPath(), Content: f.GetContent()}
}

// EncodeUpload converts an upload, which may be nil.
func EncodeUpload(u *sandbox.Upload) *pb.Upload {
	if u == nil {
		return nil
	}
	return &pb.Upload{Path: u.Path, Size: uint64(u.Size), Sha256: u.SHA256}
}

// DecodeUpload is the inverse of [EncodeUpload].
func DecodeUpload(u *pb.Upload) *sandbox.Upload {
	if u == nil {
		return nil
	}
	return &sandbox.Upload{Path: u.GetPath(), Size: int64(u.GetSize()), SHA256: u.GetSha256()}
}

func encodeFileChange(f sandbox.FileChange) *pb.FileChange {
	return &pb.FileChange{Path: f.Path, Size: uint64(f.Size), Sha256: f.SHA256, Removed: f.Removed}
}

func decodeFileChange(f *pb.FileChange) sandbox.FileChange {
	return sandbox.FileChange{Path: f.GetPath(), Size: int64(f.GetSize()), SHA256: f.GetSha256(), Removed: f.GetRemoved()}
}

// EncodeFileInfo converts an item of a list of files.
func EncodeFileInfo(f sandbox.FileInfo) *pb.FileInfo {
	return &pb.FileInfo{Path: f.Path, Size: uint64(f.Size)}
}
