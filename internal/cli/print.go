package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// printer shows a call. A pipe gets the exact bytes; a terminal gets nothing that it
// would obey.
type printer struct{ stdout, stderr *screen }

func newPrinter() *printer { return &printer{newScreen(os.Stdout), newScreen(os.Stderr)} }

func (p *printer) chunk(chunk sandbox.Chunk) {
	if chunk.Stream == sandbox.Stderr {
		p.stderr.write(chunk.Data)
	} else {
		p.stdout.write(chunk.Data)
	}
}

// result prints what was not streamed.
func (p *printer) result(res *sandbox.Result) {
	p.stdout.catchUp(res.Stdout)
	p.stderr.catchUp(res.Stderr)
	if res.Value != "" {
		p.stdout.line(res.Value)
	}
	if e := res.Error; e != nil {
		heading := strings.TrimSuffix(e.Name+": "+e.Message, ": ")
		if !strings.Contains(e.Stack, e.Message) || e.Stack == "" {
			p.stderr.line(heading)
		}
		if e.Stack != "" {
			p.stderr.line(strings.TrimRight(e.Stack, "\n"))
		}
	}
	for _, call := range res.Calls {
		if res.Outcome != sandbox.OutcomeOK && call.Sent && call.Changes {
			p.stderr.line(fmt.Sprintf("plimsoll: %s %q was sent, and is not undone", call.Method, call.Path))
		}
	}
	if res.Record.Sequence > 0 && !res.State.StateKept {
		p.stderr.line("plimsoll: an interpreter was lost, and its variables with it")
	} else if res.State.RolledBack {
		p.stderr.line("plimsoll: variables and files are back as they were before this cell")
	}
}

func (p *printer) receipt(res *sandbox.Result) {
	for _, call := range res.Calls {
		p.stderr.line(fmt.Sprintf("[%q: %s]", call.Method+" "+call.Path, printable(cmp.Or(call.Problem, strconv.Itoa(call.Status)))))
	}
	place := ""
	if res.Record.Sequence > 0 {
		place = fmt.Sprintf(" #%d", res.Record.Sequence)
	}
	p.stderr.line(fmt.Sprintf("[%s, %s isolation, %s, record%s %s]", res.Provider, res.Isolation, res.Duration, place, res.Record.SHA256))
}

type screen struct {
	file     *os.File
	terminal bool
	written  int64
	midLine  bool
	// partial is the start of a character whose end is in the next chunk.
	partial []byte
}

func newScreen(file *os.File) *screen {
	return &screen{file: file, terminal: term.IsTerminal(int(file.Fd()))}
}

func (s *screen) write(data []byte) {
	if len(data) == 0 {
		return
	}
	s.written += int64(len(data))
	s.midLine = data[len(data)-1] != '\n'
	if s.terminal {
		data = append(s.partial, data...)
		end := len(data)
		for i := max(0, end-utf8.UTFMax+1); i < end; i++ {
			if !utf8.FullRune(data[i:]) {
				end = i
			}
		}
		data, s.partial = []byte(printable(string(data[:end]))), data[end:]
	}
	_, _ = s.file.Write(data) // A closed pipe ends the process by itself.
}

func (s *screen) line(text string) {
	if s.midLine {
		text = "\n" + text
	}
	s.write([]byte(text + "\n"))
}

// catchUp prints what the result has of a stream whose chunks stopped early.
func (s *screen) catchUp(out sandbox.Output) {
	if s.written < int64(len(out.Head)) {
		s.write(out.Head[s.written:])
	}
	missed := out.TotalBytes - s.written
	if gap := missed - int64(len(out.Tail)); gap > 0 {
		notify(fmt.Sprintf("%d bytes of output were left out, as it came faster than it was read", gap))
	}
	s.write(out.Tail[len(out.Tail)-int(min(max(missed, 0), int64(len(out.Tail)))):])
}

// printable spells out the control characters, apart from newline and tab.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			fmt.Fprintf(&out, `\x%02x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
