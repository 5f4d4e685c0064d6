package settings

import (
	"fmt"
	"slices"
	"strings"
)

// Help returns the settings of some groups, as text for a terminal.
func Help(groups ...Group) string {
	return strings.ReplaceAll(render("\n%s:\n", "  %s (default: %s)\n      %s\n", groups), "`", "")
}

// Markdown returns the content of docs/settings.md.
func Markdown() string {
	return "# Settings\n\n<!-- Generated from internal/config/settings by `make generate`. -->\n\n" +
		"All settings are environment variables. Write sizes like `512KiB`, `64MiB` or `1GiB`, and times like `500ms`, `30s`,\n" +
		"`5m` or `7d`. A bad value stops the program at start, and `Describe` reports the limits in force.\n" +
		render("\n## %s\n\n| Variable | Default | Meaning |\n| --- | --- | --- |\n", "| `%s` | %s | %s |\n", nil)
}

// render prints each group with the format heading, and each setting with the format row. Nil groups means
// all.
func render(heading, row string, groups []Group) string {
	var out strings.Builder
	var current Group
	for _, s := range new(Settings).table() {
		if groups != nil && !slices.Contains(groups, s.group) {
			continue
		}
		if s.group != current {
			current = s.group
			fmt.Fprintf(&out, heading, current)
		}
		fmt.Fprintf(&out, row, s.name, s.defaultText, s.about)
	}
	return out.String()
}
