package setup

import (
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

// A layout says where an installation's files are. Every path is absolute.
type layout struct {
	root string
	// These are folders.
	programs, bin, config, data string
	// These are files.
	setupFile, operatorFile, unit string
}

func newLayout(root string) (layout, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return layout{}, err
	}
	// The settings of a unit each have their own rules for quotes, wildcards, % and $, and some have no escape.
	if !regexp.MustCompile(`^[\w/.+-]+$`).MatchString(root) {
		return layout{}, fmt.Errorf("--root %q cannot be written in a systemd unit: use only letters, digits and / . _ + -", root)
	}
	return layout{
		root:         root,
		programs:     filepath.Join(root, "usr/local/lib/plimsoll"),
		bin:          filepath.Join(root, "usr/local/bin"),
		config:       filepath.Join(root, "etc/plimsoll"),
		data:         filepath.Join(root, "var/lib/plimsoll"),
		setupFile:    filepath.Join(root, settings.SetupFile),
		operatorFile: filepath.Join(root, settings.OperatorFile),
		unit:         filepath.Join(root, "etc/systemd/system", unitName),
	}, nil
}
