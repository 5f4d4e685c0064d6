package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

const published = "63cfd676924a3896127d60c97333677f3b3c804dd764dba001121f6c234a937f"

func TestReport(t *testing.T) {
	t.Setenv("SANDBOX_PROVIDER", "")
	path := filepath.Join(t.TempDir(), "oracle.html")
	if err := writeReport(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	page := string(Must(os.ReadFile(path)))
	for want, count := range map[string]int{
		published: 2, "fell at 5.96 s</span>": 1, "balanced for 20 s</span>": 2, "<b>process</b>": 1, "<polyline": 6,
		"the same fingerprint twice": 1, "gave another": 1, "omega - x - v": 1, "does not claim": 1, "ZgotmplZ": 0,
	} {
		if got := strings.Count(page, want); got != count {
			t.Errorf("%q is there %d times, not %d", want, got, count)
		}
	}
	if outside := regexp.MustCompile(`(src|href)=|url\(|@import`).FindString(page); outside != "" {
		t.Errorf("the page is not self-contained: it has %s", outside)
	}

	if _, err := exec.LookPath("chromium"); err != nil {
		Skip(t, "the replay needs chromium")
	}
	shown := Must(exec.CommandContext(t.Context(), "chromium", "--headless", "--no-sandbox", "--disable-background-networking",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+t.TempDir(), "--dump-dom", "file://"+path+"#t=20").Output())
	if poles := regexp.MustCompile(`transform="rotate\(-?(\d+)`).FindAllSubmatch(shown, -1); len(poles) != 3 || string(poles[0][1]) != "0" || len(poles[2][1]) != 2 {
		t.Errorf("at the end, the poles are at %q", poles)
	}
}

func TestSourceStaysText(t *testing.T) {
	const markup = `</code></script><img onerror="alert(1)">`
	r := run{Name: markup, Source: "const control = () => 0 // " + markup}
	var page strings.Builder
	Must(0, r.play(t.Context(), Wasm(t, wasm.Config{}).Sandbox))
	Must(0, render(&page, []run{r, r, r}))
	if strings.Contains(page.String(), "<img") || !strings.Contains(page.String(), "// &lt;/code&gt;") || !strings.Contains(page.String(), "<b>the same</b>") {
		t.Error("the source became markup, or the summary does not follow from the runs")
	}
}
