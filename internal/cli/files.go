package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// readInputs reads arguments of the form PATH or NAME=PATH. A PATH alone keeps its base name.
func readInputs(args []string) (files []sandbox.File, _ error) {
	for _, arg := range args {
		name, path := filepath.Base(arg), arg
		if _, err := os.Stat(arg); err != nil && strings.Contains(arg, "=") {
			name, path, _ = strings.Cut(arg, "=")
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, sandbox.File{Path: name, Content: content})
	}
	return files, nil
}

var extensions = map[string]string{
	"image/png": ".png", "image/jpeg": ".jpg", "image/svg+xml": ".svg", "application/json": ".json",
	"text/html": ".html", "text/markdown": ".md", "text/csv": ".csv", "text/plain": ".txt",
}

// displays saves rich output in dir, under names that the code does not choose, or else
// says what there was.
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
