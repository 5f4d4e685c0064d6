package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func (f *sessionsFlags) rewindCommand() *cobra.Command {
	cmd := f.onSession("rewind {KEY | ID} RECORD", "Put a session's variables and files back to how a record left them", 1, f.rewind)
	cmd.Flags().BoolVar(&f.allowFilesOnly, "allow-files-only", false, "end the interpreters if their variables cannot be brought back")
	return cmd
}

// parseSequence reads a record's number, as "sessions show" prints it.
func parseSequence(text string) (uint64, error) {
	sequence, err := strconv.ParseUint(strings.TrimPrefix(text, "#"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not the number of a record: plimsoll sessions show lists them, and 0 is how the session began", text)
	}
	return sequence, nil
}

func (f *sessionsFlags) rewind(ctx context.Context, id string, args []string) error {
	if len(args) == 0 {
		return errors.New("give the number of the record to go back to: plimsoll sessions show lists them")
	}
	to, err := parseSequence(args[0])
	if err != nil {
		return err
	}
	session, err := f.client.Session(ctx, id)
	if err != nil {
		return err
	}
	res, err := session.Rewind(ctx, sandbox.Rewind{ToSequence: to, AllowFilesOnly: f.allowFilesOnly})
	if errors.Is(err, sandbox.ErrNotExact) {
		return fmt.Errorf("%w, with --allow-files-only", err)
	}
	if err != nil {
		return err
	}
	if res.Error != nil {
		return fmt.Errorf("the rewind was not made: %s", res.Error.Message)
	}
	if f.json {
		return printJSON(apiJSON{protoconv.EncodeResult(&res)})
	}
	what := "variables and files are"
	if !res.State.StateKept {
		what = "variables are gone, and the files are"
	}
	rows := []string{fmt.Sprintf("Record #%d: the %s as record #%d left them.", res.Record.Sequence, what, to)}
	return printTable(append(rows, lastingLines(&res)...))
}

// lastingLines returns a line for each call that a rewind could not undo.
func lastingLines(res *sandbox.Result) (lines []string) {
	const maxChars = 200
	for _, call := range res.Lasting {
		text := fmt.Sprintf("tools.%s(%.*s)", call.Tool, maxChars, call.Input)
		if api := call.API; api != nil {
			text = fmt.Sprintf("%s: %s %.*s", api.Grant, api.Method, maxChars, api.Path)
		} else if !call.Answered {
			text += ", if it ran"
		}
		lines = append(lines, tableField(fmt.Sprintf("  not undone, from #%d: %s", call.Sequence, text)))
	}
	if more := res.LastingTotal - int64(len(res.Lasting)); more > 0 {
		lines = append(lines, fmt.Sprintf("  not undone: %d more", more))
	}
	return lines
}

// describeStates lists the records that a session can be rewound to.
func describeStates(states []sandbox.EarlierState) string {
	var described []string
	for _, state := range states {
		text := fmt.Sprint("#", state.Sequence)
		if !state.Exact {
			text += " (files only)"
		}
		described = append(described, text)
	}
	return strings.Join(described, ", ")
}
