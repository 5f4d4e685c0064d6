package dispatch

import (
	"fmt"
	"mime"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/size"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// FileNotFound is the refusal to read what is not a regular file of the work directory.
func FileNotFound(path string) error { return invalid("%w: %q", sandbox.ErrFileNotFound, path) }

// CheckRead refuses to read a file that is too large for an answer.
func CheckRead(path string, bytes int64, limits *sandbox.Limits) error {
	if bytes > limits.FileBytes {
		return invalid("%q has %d bytes, past the file size limit of %s", path, bytes, size.Format(limits.FileBytes))
	}
	return nil
}

// CannotWrite is the refusal of a request whose file does not fit.
func CannotWrite(path string, full bool, limits *sandbox.Limits) error {
	if full {
		return invalid("there is no room for %q within the work directory's limit of %s", path, size.Format(limits.DiskBytes))
	}
	return invalid("%q cannot be written: a file stands where it needs a folder, or something else where it needs a file", path)
}

// Displays collects a call's rich output within the limits.
type Displays struct {
	Items []sandbox.Display
	bytes int64
}

const maxMIMEType = 255

// Add keeps a copy of data, or says in words for the guest why not.
func (d *Displays) Add(mimeType string, data []byte, limits *sandbox.Limits) error {
	kind, params, err := mime.ParseMediaType(mimeType[:min(len(mimeType), maxMIMEType)])
	switch {
	case err != nil || len(mimeType) > maxMIMEType || !strings.Contains(kind, "/"):
		return fmt.Errorf(`%.60q is not a MIME type such as "image/png"`, mimeType)
	case len(d.Items) >= limits.Files:
		return fmt.Errorf("a call may have at most %d displays", limits.Files)
	case d.bytes+int64(len(data)) > limits.FileBytes:
		return fmt.Errorf("a call's displays may have at most %s", size.Format(limits.FileBytes))
	}
	d.bytes += int64(len(data))
	d.Items = append(d.Items, sandbox.Display{MIMEType: mime.FormatMediaType(kind, params), Data: append([]byte{}, data...)})
	return nil
}
