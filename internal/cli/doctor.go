package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/settings"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func doctorCommand() *cobra.Command {
	var floor isolationFlag
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say which tiers this machine can offer, and how to get the others",
		Long: `Say which tiers this machine can offer, and how to get the others. Each is tried with a
real run. The exit code is 1 if none reaches --min-isolation.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := settings.Load(os.Getenv)
			if err != nil {
				return err
			}
			if best := examine(cmd.Context(), *s); best < max(floor.Isolation, sandbox.IsolationProcess) {
				return exitCode(1)
			}
			return nil
		},
	}
	cmd.Flags().Var(&floor, "min-isolation", "the tier that you need")
	return cmd
}

// examine prints each tier, and returns the best that works.
func examine(ctx context.Context, s settings.Settings) (best sandbox.Isolation) {
	s.PoolSize = -1
	gVisor := s.DockerRuntime
	if gVisor == "" || gVisor == "runc" {
		gVisor = "runsc"
	}
	for _, c := range []struct {
		tier              sandbox.Isolation
		provider, runtime string
	}{
		{sandbox.IsolationProcess, "wasm", ""},
		{sandbox.IsolationContainer, "docker", "runc"},
		{sandbox.IsolationKernel, "docker", gVisor},
	} {
		s.Provider, s.DockerRuntime = c.provider, c.runtime
		if err := try(ctx, &s, c.tier); err != nil {
			fmt.Printf("%-9s  no   %s\n", c.tier, printable(strings.ReplaceAll(err.Error(), "\n", "; ")))
			for _, fix := range fixes(err, c.tier, &s) {
				fmt.Printf("%16s%s\n", "fix: ", fix)
			}
			continue
		}
		use := "SANDBOX_PROVIDER=" + c.provider
		if best = c.tier; c.runtime != "" {
			use += " SANDBOX_DOCKER_RUNTIME=" + c.runtime
		}
		fmt.Printf("%-9s  yes  %s\n", c.tier, use)
	}
	fmt.Printf("%-9s  no   not on this machine: see SANDBOX_PROVIDER=e2b or kubernetes in docs/isolation.md\n", sandbox.IsolationVM)
	return best
}

func try(ctx context.Context, s *settings.Settings, tier sandbox.Isolation) error {
	provider, err := backends.Open(ctx, s, backends.Options{OnFetch: notify})
	if err != nil {
		return err
	}
	defer provider.Close()
	if got := provider.Describe().Isolation; got < tier {
		return fmt.Errorf("the runtime %s gives only %s isolation", s.DockerRuntime, got)
	}
	return nil
}

// fixes are commands, in the order to run them.
func fixes(err error, tier sandbox.Isolation, s *settings.Settings) (commands []string) {
	const inCheckout = "    # in the plimsoll checkout"
	installGVisor := "sudo docker/install-gvisor.sh && sudo systemctl reload docker" + inCheckout
	buildImage := "make docker-images IMAGE=" + cmp.Or(s.DockerImage, "plimsoll/sandbox") + inCheckout
	_, noDockerd := exec.LookPath("dockerd")
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, wasm.ErrEngineNotFound):
		return []string{"sudo apt-get install npm    # it fetches the QuickJS engine"}
	case tier == sandbox.IsolationProcess:
		return []string{"unset PLIMSOLL_WASM_ENGINE PLIMSOLL_MAX_MEMORY_BYTES; export PLIMSOLL_CACHE_DIR=$(mktemp -d)"}
	case errors.Is(err, docker.ErrNoEngine) && errors.Is(err, fs.ErrPermission):
		return []string{`sudo usermod -aG docker "$USER"    # then log in again`}
	case errors.Is(err, docker.ErrNoEngine):
		commands = []string{"sudo systemctl start docker"}
		if noDockerd != nil {
			commands = []string{"sudo apt-get install docker.io"}
		}
		if os.Getenv("DOCKER_HOST") != "" {
			commands = append([]string{"unset DOCKER_HOST    # or start the engine that it names"}, commands...)
		}
		if tier == sandbox.IsolationKernel {
			commands = append(commands, installGVisor)
		}
		return append(commands, buildImage)
	case tier == sandbox.IsolationKernel && !errors.Is(err, docker.ErrNoImage):
		return []string{installGVisor + ", with SANDBOX_DOCKER_RUNTIME=runsc"}
	default:
		return []string{buildImage}
	}
}
