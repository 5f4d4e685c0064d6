package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"
)

// tableField returns text as it should stand in a table: "-" if it is empty, and quoted if it could break the
// layout or control a terminal.
func tableField(text string) string {
	if text == "" {
		return "-"
	}
	hasUnprintable := strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	if text == "-" || !utf8.ValidString(text) || hasUnprintable {
		return strconv.Quote(text)
	}
	return text
}

func tableTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// printTable aligns rows whose fields are separated by tabs.
func printTable(rows []string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	return table.Flush()
}
