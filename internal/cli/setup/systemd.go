package setup

import (
	"context"
	_ "embed"
	"fmt"
	"os/exec"
	"strings"
)

// This file has the unit, and all that setup asks of systemd.

const unitName = "plimsoll.service"

//go:embed plimsoll.service
var unitTemplate string

// unitText returns the unit. No path needs quotes, since [newLayout] refuses a root that would.
func unitText(paths layout) string {
	return strings.NewReplacer(
		"@SETUP_FILE@", paths.setupFile,
		"@OPERATOR_FILE@", paths.operatorFile,
		"@PROGRAMS@", paths.programs,
	).Replace(unitTemplate)
}

func systemctl(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil {
		return "", fmt.Errorf("systemctl %s: %w", strings.Join(args, " "), errorWithOutput(err, text))
	}
	return text, nil
}

func errorWithOutput(err error, output string) error {
	if output == "" {
		return err
	}
	return fmt.Errorf("%w: %s", err, output)
}

func checkSystemd(ctx context.Context) (string, error) {
	version, err := systemctl(ctx, "show", "--property=Version", "--value")
	if err != nil {
		return "", fmt.Errorf("%w\nWithout systemd, use Compose or start plimsolld yourself: see docs/install.md", err)
	}
	return version, nil
}

// restart starts the service now and at each boot.
func (in *installer) restart(ctx context.Context) error {
	// Under another root, systemd does not find the unit by its name.
	unit := unitName
	if in.paths.root != "/" {
		unit = in.paths.unit
	}
	for _, args := range [][]string{{"enable", unit}, {"daemon-reload"}, {"restart", unitName}} {
		if _, err := systemctl(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

func isRunning(ctx context.Context) bool {
	state, _ := systemctl(ctx, "show", "--property=SubState", "--value", unitName)
	return state == "running"
}
