// Package cmd_test runs the programs as a user would, from the scripts in testdata.
package cmd_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/plimsoll-sandbox/plimsoll/internal/cli"
	"github.com/plimsoll-sandbox/plimsoll/internal/daemon"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"plimsoll":        func() { os.Exit(cli.Main()) },
		"plimsoll-attest": func() { os.Exit(cli.AttestMain()) },
		"plimsolld":       func() { os.Exit(daemon.Main()) },
	})
}

func TestScripts(t *testing.T) {
	cache := filepath.Dir(Must(wasm.FetchEngine(t.Context(), "")))
	cert, key := Certificate(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "PLIMSOLL_CACHE_DIR="+cache, "HOME="+env.WorkDir, "CERT="+cert, "KEY="+key, "GORACE=atexit_sleep_ms=0")
			env.Setenv("PLIMSOLL_STATE_DIR", filepath.Join(env.WorkDir, "state"))
			env.Values[stopKey{}] = new(func())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"daemon": startDaemon, "stop-daemon": stopDaemon, "exits": exits, "save": save, "unescape": unescape,
		},
	})
}

// daemon [NAME=VALUE...] starts plimsolld on a free port and sets PLIMSOLL_URL.
func startDaemon(ts *testscript.TestScript, _ bool, env []string) {
	cmd := exec.Command("plimsolld") //nolint:noctx // It is stopped below.
	cmd.Dir = ts.Getenv("WORK")
	cmd.Env = []string{"PLIMSOLL_ADDR=127.0.0.1:0"}
	for _, name := range []string{"HOME", "PLIMSOLL_CACHE_DIR", "PLIMSOLL_STATE_DIR"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	cmd.Env = append(cmd.Env, env...)
	log := Must(cmd.StderrPipe())
	ts.Check(cmd.Start())
	stop := sync.OnceFunc(func() {
		ts.Check(cmd.Process.Signal(os.Interrupt))
		rest, _ := io.ReadAll(log)
		if err := cmd.Wait(); err != nil {
			ts.Fatalf("plimsolld: %v\n%s", err, rest)
		}
	})
	ts.Defer(stop)
	*lastStop(ts) = stop
	listening := regexp.MustCompile(`msg=listening url=(\S+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		ts.Logf("%s", lines.Text())
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			ts.Setenv("PLIMSOLL_URL", match[1])
			return
		}
	}
	ts.Fatalf("plimsolld did not start")
}

type stopKey struct{}

func lastStop(ts *testscript.TestScript) *func() {
	stop, _ := ts.Value(stopKey{}).(*func())
	return stop
}

// stop-daemon stops the newest daemon.
func stopDaemon(ts *testscript.TestScript, _ bool, _ []string) { (*lastStop(ts))() }

// unescape FILE reads a file's one line as a Go string, for what a script should not hold raw.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	text := Must(strconv.Unquote(`"` + strings.TrimSpace(ts.ReadFile(args[0])) + `"`))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// exits CODE COMMAND... runs a command that must end with that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := err.(*exec.ExitError); !ok || strconv.Itoa(exit.ExitCode()) != args[0] { //nolint:errorlint // Exec does not wrap it.
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// save NAME sets a variable to the last command's one line of output.
func save(ts *testscript.TestScript, _ bool, args []string) {
	out := ts.ReadFile("stdout")
	ts.Setenv(args[0], out[:len(out)-1])
}
