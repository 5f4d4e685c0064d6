package cli

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/peterh/liner"
	"golang.org/x/term"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
)

// A lineReader reads the REPL's input. At a terminal it offers line editing, and a history that is kept
// between runs. Exactly one of editor and pipe is set.
type lineReader struct {
	editor      *liner.State
	historyFile string
	pipe        *bufio.Reader
}

func newLineReader() *lineReader {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return &lineReader{pipe: bufio.NewReader(os.Stdin)}
	}
	r := &lineReader{editor: liner.NewLiner()}
	r.editor.SetCtrlCAborts(true)
	r.editor.SetMultiLineMode(true)
	// The editor takes Tab for completion, and would drop it. This completer inserts the tab itself.
	r.editor.SetWordCompleter(func(line string, at int) (string, []string, string) {
		return string([]rune(line)[:at]), []string{"\t"}, string([]rune(line)[at:])
	})
	if dir, err := os.UserConfigDir(); err == nil {
		r.historyFile = filepath.Join(dir, "plimsoll", "repl_history")
		history, _ := os.ReadFile(r.historyFile)
		_, _ = r.editor.ReadHistory(bytes.NewReader(history))
	}
	return r
}

func (r *lineReader) interactive() bool { return r.editor != nil }

func (r *lineReader) read(prompt string) (string, error) {
	if !r.interactive() {
		line, err := r.pipe.ReadString('\n')
		if err == io.EOF && line != "" {
			err = nil
		}
		return strings.TrimRight(line, "\r\n"), err
	}
	line, err := r.editor.Prompt(prompt)
	if strings.TrimSpace(line) != "" {
		r.editor.AppendHistory(line)
	}
	return line, err
}

// close restores the terminal and saves the history. A failure to save it is ignored.
func (r *lineReader) close() {
	if !r.interactive() {
		return
	}
	defer r.editor.Close()
	var history bytes.Buffer
	if _, err := r.editor.WriteHistory(&history); err != nil || r.historyFile == "" {
		return
	}
	if err := privatefs.Dir(filepath.Dir(r.historyFile)); err == nil {
		_ = privatefs.WriteFile(r.historyFile, history.Bytes())
	}
}
