// Command settingsdoc prints docs/settings.md.
package main

import (
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

func main() { fmt.Print(settings.Markdown()) }
