package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
)

type callersFlags struct {
	path    string
	floor   isolationFlag
	overlap time.Duration
}

func callersCommand() *cobra.Command {
	var f callersFlags
	cmd := &cobra.Command{
		Use:   "callers",
		Short: "Manage who may call a daemon",
		Long: `Manage who may call a daemon. The file holds only the hashes of tokens, so a token
is shown once. A running daemon follows the file from its next call on.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			f.path = cmp.Or(f.path, os.Getenv("PLIMSOLL_CALLERS_FILE"))
			if f.path == "" {
				f.path, err = callers.DefaultPath()
			}
			return err
		},
	}
	cmd.PersistentFlags().StringVar(&f.path, "file", "", "the callers file (default: PLIMSOLL_CALLERS_FILE, or else plimsoll/callers.yaml in your config folder)")

	create := f.editCommand("create NAME", "Add a caller and print its token", func(file *callers.File, name string) (string, error) {
		return file.Create(name, f.floor.Isolation)
	})
	create.Flags().Var(&f.floor, "min-isolation", "run nothing for this caller below this tier")
	rotate := f.editCommand("rotate NAME", "Replace a caller's token and print the new one", func(file *callers.File, name string) (string, error) {
		return file.Rotate(name, f.overlap)
	})
	rotate.Flags().DurationVar(&f.overlap, "overlap", 0, "how long the old token keeps working, such as 1h")
	revoke := f.editCommand("revoke NAME", "Remove a caller", func(file *callers.File, name string) (string, error) {
		return "", file.Revoke(name)
	})
	list := &cobra.Command{Use: "list", Short: "List the callers", Args: cobra.NoArgs, RunE: f.list}
	cmd.AddCommand(create, list, rotate, revoke)
	return cmd
}

// editCommand returns a subcommand that edits the file for the caller that it names. A new token is printed
// only once the file is saved, and alone on standard output, so that a script can capture it.
func (f *callersFlags) editCommand(use, short string, edit func(*callers.File, string) (token string, err error)) *cobra.Command {
	run := func(_ *cobra.Command, args []string) error {
		var token string
		err := callers.Edit(f.path, func(file *callers.File) (err error) {
			token, err = edit(file, args[0])
			return err
		})
		if err == nil && token != "" {
			notify(fmt.Sprintf("this token is shown once; its hash is in %s", f.path))
			fmt.Println(token)
		}
		return err
	}
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: run}
}

func (f *callersFlags) list(*cobra.Command, []string) error {
	file, err := callers.Read(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		notify(fmt.Sprintf("there is no %s yet: run plimsoll callers create NAME", f.path))
		return nil
	}
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tFLOOR\tTOKEN HASH\tCREATED\tEXPIRES")
	for _, name := range slices.Sorted(maps.Keys(file.Callers)) {
		entry := file.Callers[name]
		for _, token := range entry.Tokens {
			fmt.Fprintf(table, "%s\t%s\t%.12s\t%s\t%s\n", name, entry.MinimumIsolation, token.SHA256, tableTime(token.Created), tableTime(token.Expires))
		}
	}
	return table.Flush()
}
