package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const summaryChars = 60

func printSessions(all []sandbox.SessionInfo) error {
	rows := []string{"ID\tKEY\tUSER\tCALLS\tBYTES\tLAST USED"}
	for _, s := range all {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%d\t%d\t%s", field(s.ID), field(s.Key), field(s.User), s.Sequence, s.StoredBytes, stamp(s.LastUsed)))
	}
	return printTable(rows)
}

func printSession(s sandbox.SessionInfo, calls []string) error {
	rows := []string{
		"id:\t" + field(s.ID),
		"key:\t" + field(s.Key),
		"user:\t" + field(s.User),
		"floor:\t" + s.MinimumIsolation.String(),
		"grants:\t" + field(strings.Join(s.Grants, ",")),
		"created:\t" + stamp(s.Created),
		"last used:\t" + stamp(s.LastUsed),
		fmt.Sprintf("stored:\t%d bytes", s.StoredBytes),
	}
	if o := s.Origin; o != (sandbox.Origin{}) {
		rows = append(rows, fmt.Sprintf("forked at:\trecord #%d %s", o.Sequence, field(o.SHA256)))
	}
	rows = append(rows, fmt.Sprintf("calls:\t%d, verified", len(calls)))
	if len(calls) > 0 {
		rows = append(rows, "", "#\tSTARTED\tOUTCOME\tAPI CALLS\tREQUEST ID\tRECORD\tCALL")
	}
	return printTable(append(rows, calls...))
}

func callRow(req *sandbox.Request, res *sandbox.Result) string {
	kind, text := req.Language.String(), req.Code
	if req.Project != nil {
		kind, text = "project", strings.Join(req.Project.Steps, "; ")
	} else if req.FilesOnly {
		kind = "files"
		for _, file := range req.Files {
			text += file.Path + " "
		}
	}
	summary := fmt.Sprintf("%.*s", summaryChars, strings.TrimSpace(text))
	if summary != strings.TrimSpace(text) {
		summary += "..."
	}
	return fmt.Sprintf("%d\t%s\t%s\t%d\t%s\t%.12s\t%s %s",
		res.Record.Sequence, stamp(res.Started), res.Outcome, res.CallsTotal, field(req.ID), res.Record.SHA256, kind, field(summary))
}

// field quotes text that could break a table's layout, or that a terminal would obey.
func field(text string) string {
	if text == "" {
		return "-"
	}
	if text == "-" || strings.ToValidUTF8(text, "") != text || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

func printTable(rows []string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	return table.Flush()
}
