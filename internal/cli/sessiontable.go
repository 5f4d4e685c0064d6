package cli

import (
	"fmt"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// summaryChars is how much of a call's code its row shows.
const summaryChars = 60

// underCall starts a row that has only the last column.
const underCall = "\t\t\t\t\t\t"

func printSessions(all []sandbox.SessionInfo) error {
	rows := []string{"ID\tKEY\tUSER\tCALLS\tBYTES\tLAST USED"}
	for _, s := range all {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%d\t%d\t%s",
			tableField(s.ID), tableField(s.Key), tableField(s.User), s.Sequence, s.StoredBytes, tableTime(s.LastUsed)))
	}
	return printTable(rows)
}

// printSession prints one session's details, and then the rows of its calls.
func printSession(s sandbox.SessionInfo, calls []string) error {
	rows := []string{
		"id:\t" + tableField(s.ID),
		"key:\t" + tableField(s.Key),
		"user:\t" + tableField(s.User),
		"attributes:\t" + tableField(joinAttributes(s.Attributes)),
		"floor:\t" + s.MinimumIsolation.String(),
		"grants:\t" + tableField(strings.Join(s.Grants, ",")),
		"created:\t" + tableTime(s.Created),
		"last used:\t" + tableTime(s.LastUsed),
		fmt.Sprintf("stored:\t%d bytes", s.StoredBytes),
	}
	if p := s.Pause; p != nil {
		rows = append(rows, fmt.Sprintf("paused:\tat record #%d, until %s", p.Sequence, tableTime(p.Expires)))
	}
	if len(s.EarlierStates) > 0 {
		rows = append(rows, "can rewind to:\t"+describeStates(s.EarlierStates))
	}
	if o := s.Origin; o != (sandbox.Origin{}) {
		rows = append(rows, fmt.Sprintf("forked at:\trecord #%d %s", o.Sequence, tableField(o.SHA256)))
	}
	rows = append(rows, fmt.Sprintf("calls:\t%d, verified", s.Sequence))
	if len(calls) > 0 {
		rows = append(rows, "", "#\tSTARTED\tOUTCOME\tAPI CALLS\tREQUEST ID\tRECORD\tCALL")
	}
	return printTable(append(rows, calls...))
}

func callRow(req *sandbox.Request, res *sandbox.Result) string {
	kind, text := describeRequest(req)
	if req.Rewind != nil && res.Outcome == sandbox.OutcomeOK && !res.State.StateKept {
		text += ", files only"
	}
	summary := fmt.Sprintf("%.*s", summaryChars, strings.TrimSpace(text))
	if summary != strings.TrimSpace(text) {
		summary += "..."
	}
	return fmt.Sprintf("%d\t%s\t%s\t%d\t%s\t%.12s\t%s %s",
		res.Record.Sequence, tableTime(res.Started), res.Outcome, res.CallsTotal, tableField(req.ID), res.Record.SHA256, kind, tableField(summary))
}

// describeRequest returns what kind of call a request is, and its source or its paths.
func describeRequest(req *sandbox.Request) (kind, text string) {
	switch {
	case req.Resume != nil:
		return "resume", describeResume(req.Resume)
	case req.Rewind != nil:
		return "rewind", fmt.Sprint("to #", req.Rewind.ToSequence)
	case req.Project != nil:
		return "project", strings.Join(req.Project.Steps, "; ")
	case len(req.Remove) > 0:
		return "remove", strings.Join(req.Remove, " ")
	case !req.FilesOnly:
		return req.Language.String(), req.Code
	}
	var paths []string
	if req.Upload != nil {
		paths = append(paths, req.Upload.Path)
	}
	for _, file := range req.Files {
		paths = append(paths, file.Path)
	}
	return "files", strings.Join(paths, " ")
}

func describeResume(resume *sandbox.Resume) string {
	if resume.Cancel {
		return "cancel"
	}
	var answers []string
	for _, answer := range resume.Answers {
		kind := "output"
		switch {
		case answer.Approved:
			kind = "approved"
		case answer.Denied:
			kind = "denied"
		case answer.Error != "":
			kind = "error"
		}
		answers = append(answers, answer.ID+":"+kind)
	}
	return strings.Join(answers, " ")
}

// pendingRows returns a row for each call that a result waits for.
func pendingRows(res *sandbox.Result) (rows []string) {
	const maxChars = 200
	for _, call := range res.Pending {
		text := fmt.Sprintf("tools.%s(%.*s)", call.Tool, maxChars, call.Input)
		if a := call.Approval; a != nil {
			text = fmt.Sprintf("approval of %s: %s %s %.*s", a.Grant, a.Method, a.Path, maxChars, a.Body)
		}
		rows = append(rows, underCall+tableField("  waits for "+call.ID+": "+strings.TrimSpace(text)))
	}
	return rows
}
