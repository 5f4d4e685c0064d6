package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

type usageFlags struct {
	url, user string
	json      bool
}

func usageCommand() *cobra.Command {
	var f usageFlags
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show each end user's calls, running time and stored bytes on a daemon",
		Long: `Show each end user's calls, running time and stored bytes on a daemon.

Calls and running time add up for ever. Sessions and bytes are what is held now.
The total also has the sessions that have no user. Fresh runs are not counted.`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.url, "url", "", daemonURLHelp)
	cmd.Flags().StringVar(&f.user, "user", "", "only the end user with this `name`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the API's JSON")
	return cmd
}

func (f *usageFlags) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("user") && f.user == "" {
		return errors.New("--user needs a name")
	}
	c, err := daemonClient(f.url)
	if err != nil {
		return err
	}
	total, users, err := c.Usage(cmd.Context(), client.UsageFilter{User: f.user})
	if err != nil {
		return err
	}
	if f.json {
		return printJSON(apiJSON{&pb.ListUsageResponse{
			Total: protoconv.EncodeUsage(total),
			Users: protoconv.Map(users, protoconv.EncodeUsage),
		}})
	}
	rows := []string{"USER\tSESSIONS\tCALLS\tRUNNING\tBYTES"}
	for _, used := range users {
		rows = append(rows, usageRow(tableField(used.User), used))
	}
	if f.user == "" {
		rows = append(rows, usageRow("(total)", total))
	}
	return printTable(rows)
}

func usageRow(name string, u sandbox.Usage) string {
	return fmt.Sprintf("%s\t%d\t%d\t%s\t%d", name, u.Sessions, u.Calls, u.Running.Round(time.Millisecond), u.StoredBytes)
}
