//go:build outside && unix

package outside

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

// A block is a fenced block of a Markdown page.
type block struct {
	section, language, text string
	file                    string // The name to save it under, if the sentence before it ends with one.
}

var headingOrBlock = regexp.MustCompile("(?ms)^## ([^\n]+)|(?: as `([^`\n]+)`:\n\n)?^```(\\w*)\n(.*?)^```$")

func readPage(t *testing.T, path string) (blocks []block) {
	t.Helper()
	section := ""
	for _, m := range headingOrBlock.FindAllStringSubmatch(string(Must(os.ReadFile(path))), -1) {
		if m[1] != "" {
			section = m[1]
		} else {
			blocks = append(blocks, block{section: section, file: m[2], language: m[3], text: m[4]})
		}
	}
	if len(blocks) == 0 {
		t.Fatal(path, "has nothing to run")
	}
	return blocks
}

// A step is one line of a shell block, and the "#>" lines after it.
type step struct{ command, prints string }

func steps(script string) (all []step) {
	for line := range strings.Lines(script) {
		if printed, ok := strings.CutPrefix(line, "#> "); ok {
			all[len(all)-1].prints += printed
		} else if line = strings.TrimSpace(line); line != "" {
			all = append(all, step{command: line})
		}
	}
	return all
}

// accepts reports whether the command did as its page says. There, "..." stands for any part of a line,
// and a command with no output given only has to succeed.
func (s step) accepts(output string, failed bool) bool {
	if s.prints == "" {
		return !failed
	}
	return regexp.MustCompile(`^` + strings.ReplaceAll(regexp.QuoteMeta(s.prints), `\.\.\.`, `.*`) + `$`).MatchString(output)
}
