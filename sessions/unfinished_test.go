package sessions_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestUnfinishedCallsAreListedInOrder(t *testing.T) {
	session := Session(t, Wasm(t, wasm.Config{}))
	unfinished := func() []sandbox.UnfinishedCall { return Must(session.Unfinished(t.Context())) }
	ended := spin(t.Context(), session, "running")

	// The limit of 8 KiB falls inside a character of this source.
	long := JS("// " + strings.Repeat("é", 5000))
	long.ID = "long"
	write := sandbox.Request{ID: "files", FilesOnly: true, Files: []sandbox.File{{Path: "a"}}}
	var waiting sync.WaitGroup
	for i, req := range []sandbox.Request{long, write} {
		waiting.Go(func() { Must(session.Run(t.Context(), req)) })
		Eventually(t, "the call waits", func() bool { return len(unfinished()) == i+2 })
	}

	want := []sandbox.UnfinishedCall{
		{RequestID: "running", Running: true, Language: sandbox.LanguageJavaScript, Code: "console.log('running'); for (;;);"},
		{RequestID: "long", Language: sandbox.LanguageJavaScript, Code: long.Code[:8191], CodeTruncated: true},
		{RequestID: "files"},
	}
	if got := unfinished(); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	session.Interrupt(t.Context(), "running")
	<-ended
	waiting.Wait()
	if got := unfinished(); len(got) != 0 {
		t.Errorf("after their ends, got %+v", got)
	}
}
