package result

import (
	"fmt"
	"mime"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Displays collects a call's rich output within the limits.
type Displays struct {
	Items []sandbox.Display
	bytes int64
}

const maxMIMEType = 255

// Check returns an error if a display of this type and size cannot be added. The error is worded for the
// guest code, which is shown it.
func (d *Displays) Check(mimeType string, bytes int, limits *sandbox.Limits) error {
	kind, _, err := mime.ParseMediaType(mimeType[:min(len(mimeType), maxMIMEType)])
	switch {
	case err != nil || len(mimeType) > maxMIMEType || !strings.Contains(kind, "/"):
		return fmt.Errorf(`%.60q is not a MIME type such as "image/png"`, mimeType)
	case len(d.Items) >= limits.Files:
		return fmt.Errorf("a call may have at most %d displays", limits.Files)
	case d.bytes+int64(bytes) > limits.FileBytes:
		return fmt.Errorf("a call's displays may have at most %s", size.Format(limits.FileBytes))
	}
	return nil
}

// Add keeps a copy of a display, if [Displays.Check] allows it.
func (d *Displays) Add(display sandbox.Display, limits *sandbox.Limits) error {
	text := strings.ToValidUTF8(display.Text, "\uFFFD")
	bytes := len(display.Data) + len(text)
	if err := d.Check(display.MIMEType, bytes, limits); err != nil {
		return err
	}
	kind, params, _ := mime.ParseMediaType(display.MIMEType)
	d.bytes += int64(bytes)
	d.Items = append(d.Items, sandbox.Display{
		MIMEType: mime.FormatMediaType(kind, params),
		Data:     append([]byte{}, display.Data...),
		Text:     text,
	})
	return nil
}
