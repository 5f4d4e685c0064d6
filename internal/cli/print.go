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

// A printer shows one call's output and result. A pipe gets the exact bytes. A terminal gets control
// characters spelled out, so that untrusted code cannot send it commands.
type printer struct{ stdout, stderr *stream }

func newPrinter() *printer {
	return &printer{stdout: newStream(os.Stdout), stderr: newStream(os.Stderr)}
}

// chunk prints output as it arrives.
func (p *printer) chunk(chunk sandbox.Chunk) {
	if chunk.Stream == sandbox.Stderr {
		p.stderr.write(chunk.Data)
	} else {
		p.stdout.write(chunk.Data)
	}
}

// result prints any output that did not arrive as chunks, then the value or the error, and then what the user
// should know of the call's effects.
func (p *printer) result(res *sandbox.Result) {
	p.stdout.catchUp(res.Stdout)
	p.stderr.catchUp(res.Stderr)
	if res.Value != "" {
		p.stdout.line(res.Value)
	}
	if e := res.Error; e != nil {
		heading := strings.TrimSuffix(e.Name+": "+e.Message, ": ")
		// Most stacks begin with the message, which is then not printed twice.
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

// receipt prints the call's API calls, its tier and the hash of its record.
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

// A stream is standard output or standard error.
type stream struct {
	file     *os.File
	terminal bool
	// written counts the bytes given to write, before any are spelled out.
	written int64
	// midLine is true if the last of them was not a newline.
	midLine bool
	// partial is the start of a character whose end is in the next chunk.
	partial []byte
}

func newStream(file *os.File) *stream {
	return &stream{file: file, terminal: term.IsTerminal(int(file.Fd()))}
}

func (s *stream) write(data []byte) {
	if len(data) == 0 {
		return
	}
	s.written += int64(len(data))
	s.midLine = data[len(data)-1] != '\n'
	if s.terminal {
		data = append(s.partial, data...)
		// Hold back a character that is cut off, since it cannot be judged until it is whole.
		end := len(data)
		for i := max(0, end-utf8.UTFMax+1); i < end; i++ {
			if !utf8.FullRune(data[i:]) {
				end = i
			}
		}
		s.partial = data[end:]
		data = []byte(printable(string(data[:end])))
	}
	_, _ = s.file.Write(data) // A closed pipe ends the process by itself.
}

// line prints text on a line of its own.
func (s *stream) line(text string) {
	if s.midLine {
		text = "\n" + text
	}
	s.write([]byte(text + "\n"))
}

// catchUp prints the part of an output that did not arrive as chunks. A result keeps only the head and the
// tail of a long output, so there may be a gap between them.
func (s *stream) catchUp(out sandbox.Output) {
	if s.written < int64(len(out.Head)) {
		s.write(out.Head[s.written:])
	}
	missed := out.TotalBytes - s.written
	if gap := missed - int64(len(out.Tail)); gap > 0 {
		notify(fmt.Sprintf("%d bytes of output were left out, as it came faster than it was read", gap))
	}
	fromTail := int(min(max(missed, 0), int64(len(out.Tail))))
	s.write(out.Tail[len(out.Tail)-fromTail:])
}

// printable makes text safe for a terminal, by spelling out every control character but newline and tab.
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
