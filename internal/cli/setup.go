package cli

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/cli/setup"
)

func setupCommand() *cobra.Command {
	options := setup.Options{Variables: map[string]string{}, Output: os.Stdout, Progress: os.Stderr}
	cmd := &cobra.Command{
		Use:   "setup --domain NAME",
		Short: "Install or upgrade a hardened daemon on this server, with a certificate",
		Long: `Install a hardened daemon on this Linux server, as a systemd service, with the gvisor
provider and a certificate from Let's Encrypt. It needs root, and NAME must lead to this
machine's port 443. Running it accepts the certificate authority's terms.

It checks the machine before it changes anything. It ends with a Python cell at the kernel
tier, and prints PLIMSOLL_URL and PLIMSOLL_TOKEN. To upgrade, run a newer release's setup
with no flags: tokens, sessions and your settings stay. See docs/server.md.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			for _, remembered := range setup.RememberedFlags() {
				if flag := cmd.Flag(remembered.Name); flag.Changed {
					options.Variables[remembered.Variable] = flag.Value.String()
				}
			}
			options.Program, err = os.Executable()
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd)
			defer stop()
			return setup.Run(ctx, options)
		},
	}
	flags := cmd.Flags()
	for _, remembered := range setup.RememberedFlags() {
		flags.String(remembered.Name, "", remembered.Usage)
	}
	flags.BoolVar(&options.DryRun, "dry-run", false, "check the machine and list the steps, but change nothing")
	flags.StringVar(&options.Caller, "caller", "", "the `name` of the first caller (default app)")
	flags.StringVar(&options.Parts, "parts", "", "take runsc and the root file system from this cache `folder`, where make gvisor has run")
	flags.StringVar(&options.Runsc, "runsc", "", "the `path` of a runsc to install, such as an official release's")
	flags.StringVar(&options.Image, "image", "", "the `path` of a sandbox image to install, as docker save writes it")
	flags.StringVar(&options.Root, "root", "/", "put every file under this `folder`")
	flags.DurationVar(&options.Wait, "wait", 5*time.Minute, "how long to wait for the daemon and its certificate")
	return cmd
}
