package mcptool

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/picture"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	displaysListed = 20
	// displayRoom bounds the base64 of one result's displays, because clients cap a result at about a megabyte.
	displayRoom   = 900_000
	mimeTypeChars = 100
	// scaleTime is how long a result waits for all its copies.
	scaleTime = 20 * time.Second
)

// displays are what a cell displayed, grouped by where each goes in the tool's result.
type displays struct {
	// lines tell the model the type and size of each display.
	lines []string
	// images go in the content, where the model sees them.
	images []mcp.Content
	// originals has the index of each picture that images lacks, or has only a copy of.
	originals []int
	// others go in the metadata, for the application. If they were content, a client might pass them
	// to a model's API that refuses their type.
	others []otherDisplay
}

type otherDisplay struct {
	MIMEType string `json:"mimeType"`
	// Data is in base64.
	Data string `json:"data"`
}

// groupDisplays lists the first displays, and includes the data of each that still fits in displayRoom. A picture
// that does not fit, or that a model's API could refuse, is replaced by a smaller copy while there is room.
func groupDisplays(ctx context.Context, all []sandbox.Display, user string) (grouped displays) {
	ctx, cancel := context.WithTimeout(ctx, scaleTime)
	defer cancel()
	listed := all[:min(len(all), displaysListed)]
	room := displayRoom
	fits := func(data []byte) bool {
		size := base64.StdEncoding.EncodedLen(len(data))
		if size > room {
			return false
		}
		room -= size
		return true
	}
	for index, d := range listed {
		mimeType := clip(d.MIMEType, mimeTypeChars)
		line := say("display", "mimeType", mimeType, "bytes", len(d.Data))
		p, isPicture := picture.Of(d)
		switch {
		case isPicture && p.AnyModelTakes() && fits(d.Data):
			line = say("displayAttached", "mimeType", mimeType, "bytes", len(d.Data))
			grouped.images = append(grouped.images, &mcp.ImageContent{MIMEType: mimeType, Data: d.Data})
		case isPicture:
			grouped.originals = append(grouped.originals, index)
			line = say("displayTooLarge", "mimeType", mimeType, "bytes", len(d.Data))
			small, err := scaleInTurn(ctx, p, user)
			if err == nil && fits(small.Data) {
				line = say("displayScaled", "mimeType", mimeType, "bytes", len(d.Data))
				grouped.images = append(grouped.images, &mcp.ImageContent{MIMEType: small.MIMEType, Data: small.Data})
			}
		case fits(d.Data):
			grouped.others = append(grouped.others, otherDisplay{mimeType, base64.StdEncoding.EncodeToString(d.Data)})
		}
		grouped.lines = append(grouped.lines, line)
	}
	return grouped
}

// scaling lets one picture be scaled at a time, which bounds their memory. Users take turns at it.
var scaling = sync.OnceValue(func() *admit.Gate {
	return admit.NewGate("a turn to scale a picture", 1, admit.DefaultQueueLength, scaleTime)
})

func scaleInTurn(ctx context.Context, p picture.Picture, user string) (picture.Picture, error) {
	slot, err := scaling().Acquire(ctx, admit.CallerShare(user))
	if err != nil {
		return picture.Picture{}, err
	}
	defer slot.Release()
	return p.Scale(ctx)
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
