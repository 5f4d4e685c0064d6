package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/npm"
)

func packagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "packages",
		Short: "Add npm packages for cells on the wasm provider",
		Long: `Add npm packages for cells on the wasm provider, beside those that plimsoll ships.

They are kept in the folder PLIMSOLL_WASM_PACKAGES, which a daemon reads when it starts.
This needs npm, and runs no code of a package's.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "add NAME[@VERSION]...",
		Short:   "Add packages, or change their versions",
		Example: "  plimsoll packages add zod dayjs@1.11.13",
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, specs []string) error { return changePackages(cmd, npm.Add, specs) },
	}, &cobra.Command{
		Use:   "remove NAME...",
		Short: "Remove packages that were added",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(cmd *cobra.Command, names []string) error { return changePackages(cmd, npm.Remove, names) },
	})
	return cmd
}

// changePackages makes a change to the added packages, and then lists them.
func changePackages(cmd *cobra.Command, change func(context.Context, string, []string) error, args []string) error {
	s, err := settings.FromEnv()
	if err != nil {
		return err
	}
	dir, err := backends.PackageDir(s)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	if err := change(ctx, dir, args); err != nil {
		return err
	}
	added, err := npm.Added(dir)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(added.Versions)) {
		fmt.Fprintln(cmd.OutOrStdout(), name, added.Versions[name])
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "These are in %s. Restart a running daemon to use them.\n", dir)
	return nil
}
