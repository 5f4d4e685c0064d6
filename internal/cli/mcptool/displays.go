package mcptool

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	displaysListed = 20
	// displayRoom is for the base64 of one result's displays, since clients cap a result at about a megabyte.
	displayRoom = 900_000
	// maxSide is what models' APIs take. They refuse a larger picture, and then every later turn of its conversation.
	maxSide = 8000
)

type displays struct {
	// lines name each one for the model.
	lines  []string
	images []mcp.Content
	// others are for the application. As content, a client might hand one to a model's API that refuses it.
	others []otherDisplay
}

type otherDisplay struct {
	MIMEType string `json:"mimeType"`
	Data     string `json:"data"`
}

func sortDisplays(all []sandbox.Display) (sorted displays) {
	room := displayRoom
	for _, d := range all[:min(len(all), displaysListed)] {
		mimeType, size := clip(d.MIMEType, 100), base64.StdEncoding.EncodedLen(len(d.Data))
		line := fmt.Sprintf("%s, %d bytes", mimeType, len(d.Data))
		switch fits, image := size <= room, isImage(d); {
		case fits && image:
			line, room = line+", attached", room-size
			sorted.images = append(sorted.images, &mcp.ImageContent{MIMEType: mimeType, Data: d.Data})
		case image:
			line += ", too large to attach: draw it smaller to see it yourself"
		case fits:
			room -= size
			sorted.others = append(sorted.others, otherDisplay{mimeType, base64.StdEncoding.EncodeToString(d.Data)})
		}
		sorted.lines = append(sorted.lines, line)
	}
	return sorted
}

// displayText has the displays that a model can read.
func displayText(all []sandbox.Display) string {
	var texts []string
	for _, d := range all {
		switch kind, _, _ := strings.Cut(d.MIMEType, ";"); strings.TrimSpace(kind) {
		case "text/plain", "text/markdown", "text/csv", "text/html", "application/json":
			texts = append(texts, string(d.Data))
		}
	}
	return strings.Join(texts, "\n")
}

// isImage looks at both ends, so that a wrong type or a cut file does not reach a model's API.
// It uses no decoder, whose tables every plimsoll command would pay for at start-up.
func isImage(d sandbox.Display) bool {
	data, big, little := d.Data, binary.BigEndian, binary.LittleEndian
	if len(data) < 26 {
		return false
	}
	at := func(offset int, text string) bool { return bytes.HasPrefix(data[offset:], []byte(text)) }
	switch end := len(data); d.MIMEType {
	case "image/png":
		return at(0, "\x89PNG\r\n\x1a\n") && at(end-8, "IEND") && sidesFit(big.Uint32(data[16:]), big.Uint32(data[20:]))
	case "image/gif":
		return at(0, "GIF8") && at(end-1, ";") && sidesFit(little.Uint16(data[6:]), little.Uint16(data[8:]))
	case "image/jpeg":
		for i := 2; i+9 <= end && data[i] == 0xff; i += 2 + int(big.Uint16(data[i+2:])) {
			if isFrameHeader := data[i+1] >= 0xc0 && data[i+1] <= 0xc2; isFrameHeader {
				return at(0, "\xff\xd8") && at(end-2, "\xff\xd9") && sidesFit(big.Uint16(data[i+5:]), big.Uint16(data[i+7:]))
			}
		}
	}
	return false
}

func sidesFit[T uint16 | uint32](a, b T) bool { return min(a, b) > 0 && max(a, b) <= maxSide }
