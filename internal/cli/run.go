package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

type runFlags struct {
	target
	eval     string
	language string
	timeout  time.Duration
	files    []string
	displays string
	json     bool
	verbose  bool
	seed     uint64
	clock    string
	// sign is set by plimsoll-attest. It gets the call before the result is printed.
	sign func(context.Context, sandbox.Runner, sandbox.Request, sandbox.Result) error
}

func runCommand() *cobra.Command { return new(runFlags).command() }

func (f *runFlags) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [FILE]",
		Short: "Run a file, -e or standard input",
		Long: `Run a file, -e or standard input, and print its output and then its value.

Without a daemon the code runs in this process, on the wasm provider unless
SANDBOX_PROVIDER names another.

The exit code is the code's own, or 124 for a timeout, 130 for an interrupt, 137 for
lack of memory, 126 if the call was refused and nothing ran, and 125 for any other failure.`,
		Example: "  plimsoll run -e '6 * 7'\n  plimsoll run --url http://127.0.0.1:8750 --session demo --min-isolation kernel cell.js",
		Args:    cobra.MaximumNArgs(1),
		RunE:    f.run,
	}
	f.addFlags(cmd)
	f.endUser.addCredentialFlag(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.eval, "eval", "e", "", "the `code` to run")
	flags.StringVarP(&f.language, "language", "l", "", "javascript, typescript or python (default: by the file's extension, or else javascript)")
	flags.DurationVar(&f.timeout, "timeout", 0, "the time limit, such as 5s (default: the provider's)")
	flags.StringArrayVarP(&f.files, "file", "f", nil, "put a file into the work directory, as `PATH` or NAME=PATH; may be repeated")
	flags.StringVar(&f.displays, "displays", "", "save figures and other rich output in this `folder`")
	flags.Uint64Var(&f.seed, "seed", 0, "make the cell deterministic, with this `number` as the seed of its randomness")
	flags.StringVar(&f.clock, "clock", "", "make the cell deterministic, with its clock starting at this `time`, such as 2030-01-01T00:00:00Z (default: now)")
	flags.BoolVar(&f.json, "json", false, "print the whole answer, as the API's JSON")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "also print the tier and the receipt, on standard error")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	req, err := f.request(cmd, args)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	runner, closeRunner, err := f.open(ctx, freshSandboxes)
	if err != nil {
		return err
	}
	defer closeRunner()

	out := newPrinter()
	if !f.json {
		req.OnOutput = out.chunk
	}
	res, err := runner.Run(ctx, req)
	if err != nil {
		return err
	}
	req.ID = res.RequestID // The receipt covers the ID, which the runner chose.
	var signErr error
	if f.sign != nil {
		// A call that was interrupted is signed too.
		signErr = f.sign(context.WithoutCancel(ctx), runner, req, res)
	}
	if f.json {
		err = printJSON(apiJSON{protoconv.EncodeResult(&res)})
	} else {
		out.result(&res)
	}
	if err == nil && (!f.json || f.displays != "") {
		err = out.displays(&res, f.displays)
	}
	if f.verbose {
		out.receipt(&res)
	}
	if signErr != nil {
		return errors.New("the code ran, but was not signed: " + signErr.Error())
	}
	if err == nil && res.ExitCode != 0 {
		// An exit code has only eight bits, and a failure such as 256 must not wrap round to success.
		return exitCode(max(res.ExitCode&0xff, 1))
	}
	return err
}

// request builds the request from the flags, with the code from -e, a file or standard input.
func (f *runFlags) request(cmd *cobra.Command, args []string) (req sandbox.Request, err error) {
	req = sandbox.Request{
		Code:             f.eval,
		Language:         sandbox.LanguageJavaScript,
		MinimumIsolation: f.floor.Isolation,
		Timeout:          f.timeout,
		Grants:           f.grants,
	}
	req.Credentials, err = f.endUser.readCredentials()
	if err != nil {
		return req, err
	}
	if cmd.Flags().Changed("session") && f.session == "" {
		return req, errors.New("--session needs a key")
	}
	if cmd.Flags().Changed("seed") || cmd.Flags().Changed("clock") {
		start := time.Now()
		if f.clock != "" && start.UnmarshalText([]byte(f.clock)) != nil {
			return req, fmt.Errorf("--clock %q is not a time such as 2030-01-01T00:00:00Z", f.clock)
		}
		req.Deterministic = &sandbox.Deterministic{Seed: f.seed, ClockMillis: start.UnixMilli()}
	}
	hasEval := cmd.Flags().Changed("eval")
	switch {
	case hasEval && len(args) > 0:
		return req, errors.New("give either a file or -e, not both")
	case hasEval:
		// The code is in the request already.
	case len(args) == 0 || args[0] == "-":
		req.Code, err = readSource(os.Stdin)
	default:
		if language, err := sandbox.ParseLanguage(strings.TrimPrefix(filepath.Ext(args[0]), ".")); err == nil {
			req.Language = language
		}
		req.Code, err = readSourceFile(args[0])
	}
	if err == nil {
		req.Files, err = readInputs(f.files)
	}
	if err == nil && f.language != "" {
		req.Language, err = sandbox.ParseLanguage(f.language)
	}
	return req, err
}
