// Package picture recognises the pictures that code displays, and makes copies of them that any model's API takes.
package picture

import (
	"bytes"
	"image"
	_ "image/gif" // For image.Decode. scale.go imports the other two formats.

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// MaxSide is the most pixels on a side that every model's API accepts, however many pictures a request has. A larger
// picture fails every later request of its conversation too, because it stays in the history.
const MaxSide = 2000

// A Picture is a PNG, JPEG or GIF file whose header has been read.
type Picture struct {
	MIMEType      string
	Data          []byte
	Width, Height int
}

// Read returns the picture that data is, if it is one. It checks the file's header and its end marker, which catches
// a file that was cut short.
func Read(data []byte) (_ Picture, isPicture bool) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	endMarkers := map[string]string{"png": "IEND\xae\x42\x60\x82", "jpeg": "\xff\xd9", "gif": ";"}
	end, known := endMarkers[format]
	if err != nil || !known || !bytes.HasSuffix(data, []byte(end)) || min(config.Width, config.Height) <= 0 {
		return Picture{}, false
	}
	return Picture{MIMEType: "image/" + format, Data: data, Width: config.Width, Height: config.Height}, true
}

// Of returns the picture that a display is, if it is one and says so.
func Of(d sandbox.Display) (_ Picture, isPicture bool) {
	p, isPicture := Read(d.Data)
	return p, isPicture && p.MIMEType == d.MIMEType
}

// Pixels returns the picture's area.
func (p Picture) Pixels() int64 { return int64(p.Width) * int64(p.Height) }

// AnyModelTakes reports whether the picture's format and sides let it go to any model. Google's take no GIF.
func (p Picture) AnyModelTakes() bool {
	return p.MIMEType != "image/gif" && max(p.Width, p.Height) <= MaxSide
}
