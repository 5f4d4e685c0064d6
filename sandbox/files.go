package sandbox

import "errors"

// ErrFileChanged means that a file was changed between two parts of a download.
var ErrFileChanged = errors.New("the file changed while it was being read: read it again")

// An Upload is a file that is sent to a session in parts, and then written by one call.
type Upload struct {
	// Path is as in [File].
	Path string
	// Size and SHA256, in lower-case hex, are those of the whole content. They name the upload in its session.
	Size   int64
	SHA256 string
}

// A FileChange is a regular file of the work directory that code made, changed or removed.
type FileChange struct {
	Path string
	// Size and SHA256 are those of the file as the code left it. They are zero if it was removed.
	Size    int64
	SHA256  string
	Removed bool
}

// A FileRange is some of a file's content, with what is needed to check that the whole has not changed.
type FileRange struct {
	Content []byte
	// FileSize and FileSHA256 are those of the whole file, at the moment when Content was read.
	FileSize   int64
	FileSHA256 string
}

// TransferOptions are for sending or fetching a file in parts.
type TransferOptions struct {
	// OnProgress, if set, is told after each part how many of the file's bytes have arrived.
	OnProgress func(done, total int64)
}
