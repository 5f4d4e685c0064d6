package mcptool

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestADescriptionFitsWhateverTheGrantsAndPackages(t *testing.T) {
	for _, count := range []int{0, 1, 3, 10, 40, 400} {
		desc := sandbox.Description{
			Languages: []sandbox.Language{sandbox.LanguageJavaScript, sandbox.LanguageTypeScript, sandbox.LanguagePython},
			Projects:  true,
			Limits:    sandbox.Limits{DefaultTimeout: 1234567 * time.Millisecond, MemoryBytes: 1 << 50, DiskBytes: 1<<30 + 1e5},
		}
		var grants []sandbox.Grant
		for i := range count {
			name := fmt.Sprintf("%s-%d", strings.Repeat("x", 50), i)
			desc.Packages = append(desc.Packages, sandbox.Package{Language: sandbox.LanguagePython, Name: name})
			grants = append(grants, sandbox.Grant{Name: name, Routes: []string{"GET /" + name}, Declarations: strings.Repeat("€", 50*count)})
		}
		g := newGuide(&desc, grants)
		text, whole := g.description(true)
		if len(text) > maxDescriptionBytes || whole != (count == 0) || whole == strings.Contains(text, "describeSandbox") {
			t.Errorf("%d grants: %d bytes, whole is %v:\n%s", count, len(text), whole, text)
		}
		if !strings.Contains(text, say("mcpGuideHandles")) || !strings.Contains(text, "Limits:") {
			t.Errorf("%d grants: an essential line is missing from\n%s", count, text)
		}

		pages := splitPages(g.text)
		for _, page := range pages {
			if len(page) > pageBytes || !utf8.ValidString(page) {
				t.Errorf("%d grants: a page has %d bytes, or a split character", count, len(page))
			}
		}
		if strings.Join(pages, "") != g.text {
			t.Errorf("%d grants: the pages are not the guide", count)
		}
	}
}
