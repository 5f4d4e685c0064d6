package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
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
			s, err := settings.FromEnv()
			if err != nil {
				return err
			}
			if best := reportTiers(cmd.Context(), *s); best < max(floor.Isolation, sandbox.IsolationProcess) {
				return exitCode(1)
			}
			return nil
		},
	}
	cmd.Flags().Var(&floor, "min-isolation", "the tier that you need")
	return cmd
}

// reportTiers tries each tier and prints whether it works. It returns the best that does.
func reportTiers(ctx context.Context, s settings.Settings) (best sandbox.Isolation) {
	s.PoolSize = -1 // Keep no boxes ready, since each provider is closed at once.
	gVisor := s.DockerRuntime
	if gVisor == "" || gVisor == "runc" {
		gVisor = "runsc"
	}
	candidates := []struct {
		tier              sandbox.Isolation
		provider, runtime string
	}{
		{sandbox.IsolationProcess, "wasm", ""},
		{sandbox.IsolationContainer, "docker", "runc"},
		{sandbox.IsolationKernel, "gvisor", ""},
		{sandbox.IsolationKernel, "docker", gVisor},
	}
	for _, c := range candidates {
		s.Provider = c.provider
		s.DockerRuntime = c.runtime
		if err := tryTier(ctx, &s, c.tier); err != nil {
			fmt.Printf("%-9s  no   %s\n", c.tier, printable(strings.ReplaceAll(err.Error(), "\n", "; ")))
			fixes := thisSystem().fixes(err, c.tier, s.DockerImage)
			if c.provider == "gvisor" {
				fixes = gVisorProviderFixes(err)
			}
			// A second way to a tier that works already is not worth setting up.
			for i := 0; i < len(fixes) && best < c.tier; i++ {
				fmt.Printf("%16s%s\n", "fix: ", fixes[i])
			}
			continue
		}
		use := "SANDBOX_PROVIDER=" + c.provider
		best = c.tier
		if c.runtime != "" {
			use += " SANDBOX_DOCKER_RUNTIME=" + c.runtime
		}
		if c.provider == "gvisor" {
			use += "    # recommended: it needs no Docker, and stores each session's variables"
		}
		fmt.Printf("%-9s  yes  %s\n", c.tier, use)
	}
	fmt.Printf("%-9s  no   not on this machine: see SANDBOX_PROVIDER=e2b or kubernetes in docs/isolation.md\n", sandbox.IsolationVM)
	return best
}

// tryTier starts the provider, which proves its tier with a real run, and fails if that is below tier.
func tryTier(ctx context.Context, s *settings.Settings, tier sandbox.Isolation) error {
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
