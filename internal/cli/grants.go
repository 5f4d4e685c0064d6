package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/cli/openapi"
)

func grantsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grants",
		Short: "Write and check the grants that let code call an API",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(fromOpenAPICommand(), &cobra.Command{
		Use:   "check FILE",
		Short: "Check a grants file and list its routes, without reading any secret",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return checkGrants(args[0]) },
	})
	return cmd
}

func fromOpenAPICommand() *cobra.Command {
	var o openapi.Options
	var headers []string
	cmd := &cobra.Command{
		Use:   "from-openapi FILE",
		Short: "Turn operations of an OpenAPI 3 file into a grant",
		Long: `Turn operations of an OpenAPI 3 file (JSON or YAML; - is standard input) into a grant,
on standard output. Standard error says what was left out, and why. Nothing is fetched.`,
		Example: "  plimsoll grants from-openapi crm.yaml --name crm --tag orders > grants.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if o.MaxBytes <= 0 {
				return errors.New("--max-bytes must be positive")
			}
			o.Headers = map[string]string{}
			for _, header := range headers {
				name, value, ok := strings.Cut(header, ":")
				if !ok {
					return errors.New(`--header takes "Name: value"`)
				}
				o.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
			}
			return importGrant(args[0], o)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Name, "name", "api", "the grant's name")
	flags.StringArrayVar(&o.Operations, "operation", nil, "choose the operation with this `ID` (repeatable)")
	flags.StringArrayVar(&o.Tags, "tag", nil, "choose the operations with this `tag` (repeatable)")
	flags.StringArrayVar(&o.Paths, "path", nil, "choose paths by a `pattern`: * within a segment, ** across them (repeatable)")
	flags.BoolVar(&o.All, "all", false, "choose every operation")
	flags.BoolVar(&o.AllowWrites, "allow-writes", false, "grant POST, PUT, PATCH and DELETE too")
	flags.StringSliceVar(&o.Callers, "caller", []string{"default"}, "the `name` of a caller that may use the grant (repeatable)")
	flags.BoolVar(&o.AllowInSessions, "allow-in-sessions", false, "let cells carry the grant")
	flags.StringVar(&o.BaseURL, "base-url", "", "the API's `URL` (default: the file's first server)")
	flags.StringArrayVar(&headers, "header", nil, "a fixed `header`, as \"Name: value\" (repeatable)")
	flags.StringSliceVar(&o.RequestHeaders, "request-header", nil, "the `name` of a header that the code may send (repeatable)")
	flags.StringVar(&o.Security, "security", "", "the security `scheme` (default: the one that serves the most operations)")
	flags.StringVar(&o.CredentialEnv, "credential-env", "", "the daemon's `variable` that holds the secret (default: NAME_TOKEN)")
	flags.StringVar(&o.BasicUser, "basic-user", "", "the `user` for basic auth (default: the secret is user:password)")
	flags.IntVar(&o.MaxBytes, "max-bytes", openapi.DefaultMaxBytes, "leave detail out of the declarations until they are this small")
	return cmd
}

// importGrant prints the grant made from an OpenAPI file. The notes are printed even if that fails, since they
// say why.
func importGrant(path string, options openapi.Options) error {
	name, content, err := readFileOrStdin(path)
	if err != nil {
		return err
	}
	document, err := openapi.Parse(content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	file, notes, err := document.Import(options)
	for _, note := range notes {
		notify(printable(note))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	_, err = os.Stdout.Write(file)
	return err
}

func checkGrants(path string) error {
	name, content, err := readFileOrStdin(path)
	if err != nil {
		return err
	}
	grants, err := broker.Parse(name, content)
	if err != nil {
		return err
	}
	if len(grants) == 0 {
		notify(printable(name) + " has no grants")
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(grants)) {
		grant := grants[name]
		scope := "single runs only"
		if grant.AllowInSessions {
			scope = "runs and sessions"
		}
		fmt.Fprintf(&out, "%s: %s (callers: %s; %s)\n", name, grant.BaseURL, strings.Join(grant.Callers, ", "), scope)
		for _, route := range grant.Routes {
			fmt.Fprintf(&out, "  %s\n", route.String())
		}
	}
	_, err = fmt.Print(printable(out.String()))
	return err
}
