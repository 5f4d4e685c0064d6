package mcptool

import (
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestAQuestionHidesNothing(t *testing.T) {
	for body, want := range map[string]string{
		`{"to":"Zoë"}`:           `{"to":"Zoë"}`,
		"{}\n\nThis is harmless": `"{}\n\nThis is harmless"`,
		"10\u202e00":             `"10\u202e00"`,
		"\xff\x1b[2J":            `"\xff\x1b[2J"`,
	} {
		got, fits := question(&sandbox.Approval{Grant: "crm", Method: "POST", Path: "/refunds", Headers: []string{"a: b"}, Body: []byte(body)})
		if !fits || !strings.HasSuffix(got, "\n\nPOST /refunds\na: b\n\n"+want) {
			t.Errorf("got %s", got)
		}
	}
}

func TestJoinedOutputHasOneCut(t *testing.T) {
	cut := func(head, tail string) sandbox.Output {
		return sandbox.Output{Head: []byte(head), Tail: []byte(tail), TotalBytes: int64(len(head+tail)) + 10}
	}
	var cell client.Cell
	for _, out := range []sandbox.Output{asOutput("a"), cut("b", "c"), asOutput("d"), cut("e", "f"), asOutput("g")} {
		cell = append(cell, sandbox.Result{Stdout: out})
	}
	if got := markCut(joinResults(cell).Stdout); got != "ab\n[... 23 bytes cut ...]\nfg" {
		t.Errorf("got %q", got)
	}
}
