package cli

import (
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestUnfinished(t *testing.T) {
	for language, cases := range map[sandbox.Language]map[string]bool{
		sandbox.LanguageJavaScript: {"f(1,": true, "`a": true, "1 +": true, "/* a": true, "{ a: 1, b: [": true, "/[(]/": false, "'(' // {": false, "f(]": false, "'a": false, "{ a: 1, b: 2 }": false},
		sandbox.LanguageTypeScript: {"interface A {": true, "let a: A<B> = 1": false},
		sandbox.LanguagePython:     {"if a:": true, "if a: # c\n  b": true, "if a:\n  b\n": false, "f(1,": true, `"""a`: true, `"(\":"`: false, "{1:\n2}": false},
	} {
		for code, want := range cases {
			if unfinished(code, language) != want {
				t.Errorf("%s %q: want %v", language, code, want)
			}
		}
	}
}

func FuzzUnfinishedPython(f *testing.F) {
	f.Add("if a: # '\n  '''b\\'''")
	f.Fuzz(func(t *testing.T, code string) {
		if unfinished("# "+strings.ReplaceAll(code, "\n", " "), sandbox.LanguagePython) {
			t.Errorf("the comment %q is unfinished", code)
		}
		if !unfinished(code, sandbox.LanguagePython) && !strings.ContainsAny(code, `)]}'"`) && !unfinished(code+"\n(", sandbox.LanguagePython) {
			t.Errorf("a bracket after %q is finished", code)
		}
	})
}

func TestATerminalGetsNothingThatItWouldObey(t *testing.T) {
	if got := printable("é\t\x1b]0;x\a\r\u009b\n"); got != "é\t"+`\x1b]0;x\x07\x0d\x9b`+"\n" {
		t.Errorf("got %q", got)
	}
}
