package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

type sessionsFlags struct {
	url, id, user        string
	json, allowFilesOnly bool
	// at is nil unless a fork is of an earlier state.
	at *uint64

	client *client.Client
}

func sessionsCommand() *cobra.Command {
	var f sessionsFlags
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "List, show, fork, rewind and close your sessions on a daemon",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar(&f.url, "url", "", daemonURLHelp)

	list := &cobra.Command{Use: "list", Short: "List the sessions", Args: cobra.NoArgs, PreRunE: f.connect, RunE: f.list}
	list.Flags().StringVar(&f.user, "user", "", "only those of the end user with this `name`")
	show := f.onSession("show {KEY | ID}", "Verify a session's chain and list its calls", 0, f.show)
	fork := f.onSession("fork {KEY | ID} [NEW_KEY]", "Copy a session and print the copy's ID", 1, f.fork)
	fork.Flags().Func("at", "copy the state that this `record` left, in place of the present one", func(text string) error {
		sequence, err := parseSequence(text)
		f.at = &sequence
		return err
	})
	rewind := f.rewindCommand()
	for _, c := range []*cobra.Command{list, show, fork, rewind} {
		c.Flags().BoolVar(&f.json, "json", false, "print the API's JSON")
	}
	remove := f.onSession("close {KEY | ID}", "Delete a session, with its code, output and state", 0, f.close)
	cancel := f.onSession("cancel {KEY | ID}", "Interrupt a session's paused cell, so that other code can run", 0, f.cancel)
	closeUser := &cobra.Command{
		Use:     "close-user NAME",
		Short:   "Delete all of an end user's sessions",
		Args:    cobra.ExactArgs(1),
		PreRunE: f.connect,
		RunE:    f.closeUser,
	}
	cmd.AddCommand(list, show, fork, rewind, cancel, remove, closeUser)
	return cmd
}

func (f *sessionsFlags) connect(*cobra.Command, []string) (err error) {
	f.client, err = daemonClient(f.url)
	return err
}

// onSession returns a subcommand that acts on one session, named by its key or its ID. Run gets the session's
// ID, and up to extraArgs further arguments.
func (f *sessionsFlags) onSession(use, short string, extraArgs int, run func(ctx context.Context, id string, args []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, PreRunE: f.connect}
	cmd.Flags().StringVar(&f.id, "id", "", "name the session by its `ID`, even if that is also another's key")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		byID := cmd.Flags().Changed("id")
		switch {
		case byID && len(args) > extraArgs:
			return errors.New("give either the session's key or --id, not both")
		case byID && f.id == "", !byID && (len(args) == 0 || args[0] == ""):
			return errors.New("give the session's key or ID")
		}
		return cobra.MaximumNArgs(extraArgs+1)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.id != "" {
			return run(cmd.Context(), f.id, args)
		}
		id, err := sessionID(cmd.Context(), f.client, args[0])
		if err == nil {
			return run(cmd.Context(), id, args[1:])
		}
		if !errors.Is(err, sandbox.ErrSessionNotFound) {
			return err
		}
		// No session has that key, so it may be an ID, which is what the list prints first.
		err = run(cmd.Context(), args[0], args[1:])
		if errors.Is(err, sandbox.ErrSessionNotFound) {
			return sandbox.Refuse(sandbox.ReasonRequest, "%w with the key or ID %q", sandbox.ErrSessionNotFound, args[0])
		}
		return err
	}
	return cmd
}

// sessionID looks a key up in the list. Opening a session by its key would create it if it did not exist.
func sessionID(ctx context.Context, c *client.Client, key string) (string, error) {
	found, err := c.Sessions(ctx, client.SessionFilter{Key: key})
	if err != nil {
		return "", err
	}
	if len(found) == 0 || found[0].Key != key {
		return "", sandbox.Refuse(sandbox.ReasonRequest, "%w with the key %q: to name one by its ID, use --id", sandbox.ErrSessionNotFound, key)
	}
	return found[0].ID, nil
}

func (f *sessionsFlags) list(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("user") && f.user == "" {
		return errors.New("--user needs a name")
	}
	all, err := f.client.Sessions(cmd.Context(), client.SessionFilter{User: f.user})
	if err != nil {
		return err
	}
	if !f.json {
		return printSessions(all)
	}
	listed := []json.Marshaler{}
	for _, info := range all {
		listed = append(listed, apiJSON{protoconv.EncodeSession(info)})
	}
	return printJSON(map[string]any{"sessions": listed})
}

func (f *sessionsFlags) show(ctx context.Context, id string, _ []string) error {
	session, err := f.client.Session(ctx, id)
	if err != nil {
		return err
	}
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	records, err := session.Records(ctx)
	if err != nil {
		return err
	}
	info.Sequence = uint64(len(records)) // More calls may have been made since Info answered.
	// Nothing is printed until every call has verified.
	var rows []string
	calls := []map[string]any{}
	for _, rec := range records {
		req, res, err := session.CallAt(ctx, rec.Sequence)
		if err != nil {
			return fmt.Errorf("call %d: %w", rec.Sequence, err)
		}
		if f.json {
			calls = append(calls, map[string]any{
				"requestId": req.ID,
				"request":   apiJSON{protoconv.EncodeRequest(&req, id)},
				"response":  apiJSON{protoconv.EncodeResult(&res)},
			})
		} else {
			rows = append(rows, callRow(&req, &res))
			rows = append(rows, pendingRows(&res)...)
			for _, line := range lastingLines(&res) {
				rows = append(rows, underCall+line)
			}
		}
	}
	if f.json {
		return printJSON(map[string]any{"session": apiJSON{protoconv.EncodeSession(info)}, "calls": calls})
	}
	return printSession(info, rows)
}

func (f *sessionsFlags) cancel(ctx context.Context, id string, _ []string) error {
	session, err := f.client.Session(ctx, id)
	if err != nil {
		return err
	}
	_, err = session.Run(ctx, sandbox.Request{Resume: &sandbox.Resume{Cancel: true}})
	return err
}

func (f *sessionsFlags) close(ctx context.Context, id string, _ []string) error {
	return f.client.DeleteSession(ctx, id)
}

func (f *sessionsFlags) closeUser(cmd *cobra.Command, args []string) error {
	closed, err := f.client.DeleteUserSessions(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	_, err = fmt.Println("sessions deleted:", closed)
	return err
}

func (f *sessionsFlags) fork(ctx context.Context, id string, args []string) error {
	session, err := f.client.Session(ctx, id)
	if err != nil {
		return err
	}
	var fork *client.Session
	if f.at == nil {
		fork, err = session.Fork(ctx, cmp.Or(args...))
	} else {
		fork, err = session.ForkAt(ctx, cmp.Or(args...), *f.at)
	}
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(map[string]any{"sessionId": fork.ID(), "interpreterCopied": fork.InterpreterCopied()})
	}
	if !fork.InterpreterCopied() {
		notify("the copy has the files, but not the variables")
	}
	_, err = fmt.Println(tableField(fork.ID()))
	return err
}
