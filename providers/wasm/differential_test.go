package wasm_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Each program prints the same on wasm as it does on Node, as a module that also has require.
func TestDifferential(t *testing.T) {
	node, err := exec.LookPath("node")
	if err != nil {
		Skip(t, "node is not on PATH")
	}
	provider := Wasm(t, wasm.Config{})
	programs := Must(filepath.Glob("testdata/differential/*.js"))
	if len(programs) == 0 {
		t.Fatal("no programs")
	}
	for _, path := range programs {
		t.Run(filepath.Base(path), func(t *testing.T) {
			source := string(Must(os.ReadFile(path)))
			var complaints strings.Builder
			cmd := exec.CommandContext(t.Context(), node, "--input-type=module")
			cmd.Dir, cmd.Env, cmd.Stderr = t.TempDir(), []string{"TZ=UTC", "LANG=en_US.UTF-8"}, &complaints
			cmd.Stdin = strings.NewReader(`globalThis.require = (await import("node:module")).createRequire(process.cwd() + "/");` + source)
			want, err := cmd.Output()
			if err != nil || len(want) == 0 {
				t.Fatalf("Node printed %d bytes and gave %v:\n%s", len(want), err, &complaints)
			}
			res := Must(provider.Sandbox.Run(t.Context(), JS(source)))
			if res.Outcome != sandbox.OutcomeOK {
				t.Errorf("got %s: %+v", res.Outcome, res.Error)
			}
			if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(res.Stdout.String(), "\n")); diff != "" {
				t.Errorf("-node +wasm:\n%s", diff)
			}
		})
	}
}
