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

// lineReader edits lines at a terminal, with a history that lasts. From a pipe it
// only reads them.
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
	// A tab is text. Without a completer it would be dropped.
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

// close does its best to save the history.
func (r *lineReader) close() {
	if !r.interactive() {
		return
	}
	defer r.editor.Close()
	var history bytes.Buffer
	if _, err := r.editor.WriteHistory(&history); err == nil && r.historyFile != "" && privatefs.Dir(filepath.Dir(r.historyFile)) == nil {
		_ = privatefs.WriteFile(r.historyFile, history.Bytes())
	}
}
