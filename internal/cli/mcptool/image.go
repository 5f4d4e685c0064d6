package mcptool

import (
	"bytes"
	"encoding/binary"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// maxSide is the most pixels on a side that models' APIs accept. They refuse a larger picture, and
	// then every later request of its conversation, because the picture stays in the history.
	maxSide = 8000
	// minImageBytes is enough for every fixed offset that isImage reads.
	minImageBytes = 26
)

// isImage reports whether a display is a picture that a model's API will accept. It checks the file's
// signature, its end marker and its size, which catches a wrong type and a file that was cut short.
// It uses no image decoder, whose tables every plimsoll command would pay for at start-up.
func isImage(d sandbox.Display) bool {
	data := d.Data
	if len(data) < minImageBytes {
		return false
	}
	end := len(data)
	has := func(offset int, text string) bool { return bytes.HasPrefix(data[offset:], []byte(text)) }
	switch d.MIMEType {
	case "image/png":
		width := binary.BigEndian.Uint32(data[16:])
		height := binary.BigEndian.Uint32(data[20:])
		return has(0, "\x89PNG\r\n\x1a\n") && has(end-8, "IEND") && sidesFit(width, height)
	case "image/gif":
		width := binary.LittleEndian.Uint16(data[6:])
		height := binary.LittleEndian.Uint16(data[8:])
		return has(0, "GIF8") && has(end-1, ";") && sidesFit(width, height)
	case "image/jpeg":
		return has(0, "\xff\xd8") && has(end-2, "\xff\xd9") && sidesFit(jpegSides(data))
	}
	return false
}

// jpegSides finds a JPEG's size in its frame header. It returns zeros if there is no such header.
func jpegSides(data []byte) (height, width uint16) {
	// Each segment is 0xff, a marker byte, and a length that counts itself but not those two bytes.
	for i := 2; i+9 <= len(data) && data[i] == 0xff; i += 2 + int(binary.BigEndian.Uint16(data[i+2:])) {
		isFrameHeader := data[i+1] >= 0xc0 && data[i+1] <= 0xc2
		if isFrameHeader {
			return binary.BigEndian.Uint16(data[i+5:]), binary.BigEndian.Uint16(data[i+7:])
		}
	}
	return 0, 0
}

func sidesFit[T uint16 | uint32](a, b T) bool { return min(a, b) > 0 && max(a, b) <= maxSide }
