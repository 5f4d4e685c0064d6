package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// extensions has the file name's ending for each type of display. Any other type gets none.
var extensions = map[string]string{
	"image/png": ".png", "image/jpeg": ".jpg", "image/svg+xml": ".svg", "application/json": ".json",
	"text/html": ".html", "text/markdown": ".md", "text/csv": ".csv", "text/plain": ".txt",
}

// displays prints a line for each of a result's figures and other rich output. If dir is not empty it saves
// them there, under names made from the record's hash, so that the code cannot choose a path.
func (p *printer) displays(res *sandbox.Result, dir string) error {
	for i, display := range res.Displays {
		where := "use --displays FOLDER to save it"
		if dir != "" {
			kind, _, _ := strings.Cut(display.MIMEType, ";")
			where = filepath.Join(dir, fmt.Sprintf("%.8s-%d%s", res.Record.SHA256, i+1, extensions[kind]))
			if err := os.MkdirAll(dir, 0o777); err != nil {
				return err
			}
			if err := os.WriteFile(where, display.Data, 0o666); err != nil {
				return err
			}
		}
		p.stderr.line(fmt.Sprintf("[%s, %d bytes: %s]", display.MIMEType, len(display.Data), where))
	}
	return nil
}
