package mcptool

import (
	"encoding/base64"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	displaysListed = 20
	// displayRoom bounds the base64 of one result's displays, because clients cap a result at about a megabyte.
	displayRoom   = 900_000
	mimeTypeChars = 100
)

// displays are what a cell displayed, grouped by where each goes in the tool's result.
type displays struct {
	// lines tell the model the type and size of each display.
	lines []string
	// images go in the content, where the model sees them.
	images []mcp.Content
	// others go in the metadata, for the application. If they were content, a client might pass them
	// to a model's API that refuses their type.
	others []otherDisplay
}

type otherDisplay struct {
	MIMEType string `json:"mimeType"`
	// Data is in base64.
	Data string `json:"data"`
}

// groupDisplays lists the first displays, and includes the data of each that still fits in displayRoom.
func groupDisplays(all []sandbox.Display) (grouped displays) {
	room := displayRoom
	for _, d := range all[:min(len(all), displaysListed)] {
		mimeType := clip(d.MIMEType, mimeTypeChars)
		size := base64.StdEncoding.EncodedLen(len(d.Data))
		fits := size <= room
		if fits {
			room -= size
		}

		image := isImage(d)
		line := say("display", "mimeType", mimeType, "bytes", len(d.Data))
		switch {
		case image && fits:
			line = say("displayAttached", "mimeType", mimeType, "bytes", len(d.Data))
			grouped.images = append(grouped.images, &mcp.ImageContent{MIMEType: mimeType, Data: d.Data})
		case image:
			line = say("displayTooLarge", "mimeType", mimeType, "bytes", len(d.Data))
		case fits:
			grouped.others = append(grouped.others, otherDisplay{mimeType, base64.StdEncoding.EncodeToString(d.Data)})
		}
		grouped.lines = append(grouped.lines, line)
	}
	return grouped
}

// displayText joins what a model can read of the displays: the plain text of each that has it, or else its
// content if that is text.
func displayText(all []sandbox.Display) string {
	var texts []string
	for _, d := range all {
		if d.Text != "" {
			texts = append(texts, d.Text)
			continue
		}
		mediaType, _, _ := strings.Cut(d.MIMEType, ";")
		switch strings.TrimSpace(mediaType) {
		case "text/plain", "text/markdown", "text/csv", "text/html", "application/json":
			texts = append(texts, string(d.Data))
		}
	}
	return strings.Join(texts, "\n")
}
