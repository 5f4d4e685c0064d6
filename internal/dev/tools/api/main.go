// Command api prints one area of the public API for api/record.sh: the Go packages, the commands or the
// settings. Each feature has a line of its own, so a line that disappears is a breaking change.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plimsoll-sandbox/plimsoll/internal/cli"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

func main() {
	log.SetFlags(0)
	switch strings.Join(os.Args[1:], " ") {
	case "go":
		if err := listPackages(); err != nil {
			log.Fatal(err)
		}
	case "commands":
		listCommand(cli.Command())
		listCommand(cli.AttestCommand())
	case "settings":
		// A setting's name is the first cell of its row in the documentation.
		firstCell := regexp.MustCompile("(?m)^\\| `(\\w+)`")
		for _, row := range firstCell.FindAllStringSubmatch(settings.Markdown(), -1) {
			fmt.Println(row[1])
		}
	default:
		log.Fatal("usage: api go|commands|settings")
	}
}

// listCommand prints a command, its aliases and its flags, and then does the same for its subcommands.
func listCommand(cmd *cobra.Command) {
	path := cmd.CommandPath()
	fmt.Println(path)
	for _, alias := range cmd.Aliases {
		fmt.Println(path, "alias", alias)
	}
	list := func(flag *pflag.Flag) {
		fmt.Printf("%s --%s %s\n", path, flag.Name, flag.Value.Type())
		if flag.Shorthand != "" {
			fmt.Printf("%s -%s = --%s\n", path, flag.Shorthand, flag.Name)
		}
	}
	cmd.LocalFlags().VisitAll(list)
	cmd.InheritedFlags().VisitAll(list)
	for _, sub := range cmd.Commands() {
		listCommand(sub)
	}
}
