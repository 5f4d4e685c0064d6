package rules

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s:]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func hasHeading(page, anchor string) bool {
	text, _ := fs.ReadFile(repository, page)
	for _, found := range heading.FindAllStringSubmatch(string(text), -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	top, _ := fs.Glob(repository, "*.md")
	nested, _ := fs.Glob(repository, "*/*.md")
	for _, page := range append(top, nested...) {
		text, err := fs.ReadFile(repository, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range link.FindAllStringSubmatch(string(text), -1) {
			file, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(repository, target); err != nil || anchor != "" && !hasHeading(target, anchor) {
				t.Errorf("%s links to %s, which is not there", page, found[1])
			}
		}
	}
}
