// Command api lists one part of the public API for api/record.sh, with a line for each feature.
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
		for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)`").FindAllStringSubmatch(settings.Markdown(), -1) {
			fmt.Println(row[1])
		}
	default:
		log.Fatal("usage: api go|commands|settings")
	}
}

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
