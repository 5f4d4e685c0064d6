package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file reads the files that a command line names.

// readInputs reads the values of --file, each PATH or NAME=PATH. With no NAME, the file keeps its base name. A
// value that is the path of an existing file is never split at its "=".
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

func readSourceFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readSource(file)
}

// readSource reads text. If that starts with a byte order mark, as Windows editors and shells write, it is
// decoded as the mark says.
func readSource(from io.Reader) (string, error) {
	source, err := io.ReadAll(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	return string(source), err
}

// readFileOrStdin reads standard input if path is "-". Name is what errors should call the source.
func readFileOrStdin(path string) (name string, content []byte, err error) {
	if path == "-" {
		content, err = io.ReadAll(os.Stdin)
		return "stdin", content, err
	}
	content, err = os.ReadFile(path)
	return path, content, err
}
