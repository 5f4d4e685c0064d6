package envfile

import (
	"maps"
	"strings"
	"testing"
)

func TestValuesAreReadAsSystemdReadsThem(t *testing.T) {
	for text, want := range map[string]string{
		"A=1":                      "1",
		"A=0\nA=1\n":               "1",
		"# A=0\r\n;x\r\n\r\nA=1\r": "1",
		"\t A = one two \t":        "one two",
		"A=":                       "",
		"A=1 # more":               "1 # more",
		"A=$HOME":                  "$HOME",
		`A=a"b"`:                   `a"b"`,
		`A=a\ b\\\ `:               `a b\ `,
		`A=' a\b" '`:               ` a\b" `,
		`A="x \" \$ \\n \n y" `:    `x " $ \n \n y`,
	} {
		got, err := Parse(text)
		if err != nil || !maps.Equal(got, map[string]string{"A": want}) {
			t.Errorf("%q: got %q, %v, want %q", text, got, err, want)
		}
	}
}

func TestWhatSystemdWouldSkipOrJoinIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\nexport A=secret":  `line 2: systemd would skip it`,
		"A: secret":          "line 1: systemd would skip it",
		"A=\"secret\nmore\"": "value of A on one line",
		"A=secret\\\nB=2":    "value of A on one line",
		`A="secret" # note`:  "value of A on one line",
		"# note\\\nA=secret": "final backslash",
		"\uFEFFA=secret":     "byte order mark",
		"A\x00=\x001\x00":    "UTF-8",
		"A=secret\xe9":       "not UTF-8",
	} {
		_, err := Parse(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzWhatIsWrittenIsReadBack(f *testing.F) {
	for _, seed := range []string{"", "plain", ` "a" 'b' $c \ `, "a\nB=2", "A='x'\n#y", "é`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		parsed, _ := Parse(input)
		for _, want := range []map[string]string{parsed, {"A": input}} {
			text, err := Format(want)
			if err != nil {
				continue
			}
			if got, err := Parse(text); err != nil || !maps.Equal(got, want) {
				t.Errorf("%q was written as %q, and read as %q, %v", want, text, got, err)
			}
		}
	})
}
