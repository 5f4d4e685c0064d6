// Package setup is `plimsoll setup`, which installs or upgrades a daemon on a server. It first checks the machine
// and makes a plan, which changes nothing, and then takes the plan's steps. Each step can be taken again, so a run
// that failed or was interrupted is finished by the next.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

// Options are the command's flags.
type Options struct {
	// Variables has the value of each of the [RememberedFlags] that was given, by its variable's name.
	Variables map[string]string
	// Root is the folder under which every file goes.
	Root string
	// Program is the path of the plimsoll to install. The other programs are beside it.
	Program string
	// Parts, Runsc and Image say where the gvisor provider's parts come from. By default that depends on Program.
	Parts, Runsc, Image string
	// Caller names the first caller. It is not used if there is one already. Empty means the name that an earlier
	// run was given, or "app".
	Caller string
	// Wait is how long the daemon has to start and get its certificate.
	Wait time.Duration
	// DryRun stops after the checks, and lists the steps.
	DryRun bool
	// Output gets the variables for a client and nothing else, and Progress gets the rest.
	Output, Progress io.Writer
}

// An installer is one run of setup.
type installer struct {
	Options
	paths layout

	// variables are those of setup.env, as it will be written, and overrides are those of the operator's file.
	variables, overrides map[string]string
	// settings are what the daemon will make of both.
	settings *settings.Settings
	// parts is the step that installs the gvisor provider's parts.
	parts step
	// token is the first caller's, if this run has made one.
	token string
}

// A step is one change to the machine.
type step struct {
	description string
	take        func(context.Context) error
}

// Run installs or upgrades the daemon.
func Run(ctx context.Context, options Options) error {
	if options.Wait <= 0 {
		return errors.New("--wait must be positive")
	}
	paths, err := newLayout(options.Root)
	if err != nil {
		return err
	}
	in := &installer{Options: options, paths: paths}
	if err := in.planSettings(); err != nil {
		return err
	}
	passed := in.checkMachine(ctx)
	if in.DryRun {
		in.say("\nSetup would:")
		for i, step := range in.steps() {
			in.say("  %d. %s", i+1, step.description)
		}
	}
	if !passed {
		return errors.New("nothing was changed: mend what is marked FAIL, and run setup again")
	}
	if in.DryRun {
		return nil
	}
	if err := in.takeSteps(ctx); err != nil {
		return err
	}
	return in.printVariables()
}

func (in *installer) steps() []step {
	return []step{
		in.parts,
		{fmt.Sprintf("Copy the programs to %s, and link them from %s", in.paths.programs, in.paths.bin), in.installPrograms},
		{fmt.Sprintf("Write %s and %s, and make your own files in %s if they are missing", in.paths.setupFile, in.paths.unit, in.paths.config), in.writeFiles},
		{"Enable and restart the service, " + in.certificatePlan() + ", and run a Python cell at kernel through TLS", in.startAndProve},
		{fmt.Sprintf("Make the caller %q, unless there is a caller already", in.Caller), in.makeFirstCaller},
	}
}

func (in *installer) takeSteps(ctx context.Context) error {
	// Private folders must not pass their mode on to parents such as /var/lib.
	if err := os.MkdirAll(filepath.Dir(in.paths.data), 0o755); err != nil {
		return err
	}
	if err := privatefs.Dir(in.paths.data); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(in.paths.data, "setup.lock"))
	defer lock.Close()
	locked, err := lock.TryLock()
	if err != nil {
		return err
	}
	if !locked {
		return errors.New("another plimsoll setup is running")
	}
	steps := in.steps()
	for i, step := range steps {
		in.say("\n[%d/%d] %s", i+1, len(steps), step.description)
		start := time.Now()
		err := ctx.Err()
		if err == nil {
			err = step.take(ctx)
		}
		if err != nil {
			return fmt.Errorf("step %d failed, and setup can be run again: %w", i+1, err)
		}
		in.detail("done in %.1f s", time.Since(start).Seconds())
	}
	return nil
}

func (in *installer) printVariables() error {
	variables := "PLIMSOLL_URL=" + in.url() + "\n"
	if in.token != "" {
		in.say("\nThe daemon is ready. Give these to your application. The token is the caller %q's, and is shown only this once.\n", in.Caller)
		variables += "PLIMSOLL_TOKEN=" + in.token + "\n"
	} else {
		in.say("\nThe daemon is ready, and PLIMSOLL_TOKEN is unchanged. To replace a token that is lost:")
		in.say("  sudo plimsoll callers rotate NAME --file %s\n", in.settings.CallersFile)
	}
	if port, _ := portOf(in.settings.ListenAddr()); port != 443 {
		in.say("If clients come through port 443, leave :%d out of the URL.\n", port)
	}
	_, err := io.WriteString(in.Output, variables)
	return err
}

func (in *installer) say(format string, args ...any) { fmt.Fprintf(in.Progress, format+"\n", args...) }

// detail prints a line under the current step.
func (in *installer) detail(format string, args ...any) { in.say("      "+format, args...) }
