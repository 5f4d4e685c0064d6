package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/trial"
)

const exitNotPassed = 1

type trialFlags struct {
	target
	language               string
	minScore, share        float64
	timeout, answerTimeout time.Duration
	json, verbose          bool
}

func trialCommand() *cobra.Command {
	f := &trialFlags{target: target{trials: true}}
	cmd := &cobra.Command{
		Use:   "trial CONTROLLER SCENARIOS",
		Short: "Grade a controller on scenarios that it cannot read",
		Long: `Grade a controller on scenarios that it cannot read.

CONTROLLER is source that defines control(observation). SCENARIOS is YAML or JSON:

  simulator: cartpole
  pass: { min_score: 20, share: 0.9 }    # optional; by default, all must be completed
  scenarios:
    - { theta: 0.1 }
    - { theta: -0.3, pole_mass: 0.2 }

The exit code is 0 if the controller met the pass mark, 1 if it did not, 126 if the trial
was refused and nothing ran, and 125 for any other failure.`,
		Example: "  plimsoll trial trial/examples/lander.js trial/examples/lander.yaml",
		Args:    cobra.ExactArgs(2),
		RunE:    f.run,
	}
	f.addURLAndFloorFlags(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.language, "language", "l", "", "javascript, typescript or python (default: by the file's extension, or else javascript)")
	flags.Float64Var(&f.minScore, "min-score", 0, "the `score` that a completed episode needs (default: the file's)")
	flags.Float64Var(&f.share, "share", 0, "the `part` of the scenarios that must pass, up to 1 (default: the file's, or else all)")
	flags.DurationVar(&f.timeout, "timeout", 0, "the time limit for one call, and so the most for one scenario (default: the provider's)")
	flags.DurationVar(&f.answerTimeout, "answer-timeout", 0, "the time limit for one answer (default 1s)")
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "also print the controller's output and each receipt, on standard error")
	return cmd
}

func (f *trialFlags) run(cmd *cobra.Command, args []string) error {
	file, err := readScenarios(args[1])
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("min-score") {
		file.mark.MinScore = &f.minScore
	}
	if cmd.Flags().Changed("share") {
		if !isShare(f.share) {
			return errors.New("--share " + shareRule)
		}
		file.mark.Share = f.share
	}
	asked := &sandbox.Trial{Simulator: file.simulator, Scenarios: file.scenarios, AnswerTimeout: f.answerTimeout}
	asked.Controller, err = readSourceFile(args[0])
	if err != nil {
		return err
	}
	asked.Language, err = f.controllerLanguage(args[0])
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

	req := sandbox.Request{Trial: asked, MinimumIsolation: f.floor.Isolation, Timeout: f.timeout}
	showProgress := func(res *sandbox.Result, _, graded int) {
		out := newPrinter()
		if f.verbose {
			out.stderr.write([]byte(res.Stdout.String() + res.Stderr.String()))
			out.receipt(res)
		}
		out.stderr.line(fmt.Sprintf("plimsoll: graded %d of %d", graded, len(file.scenarios)))
	}
	report, err := trial.Grade(ctx, runner, req, trial.Options{PassMark: file.mark, OnCall: showProgress})
	if err != nil {
		return file.locate(err, len(report.Verdicts))
	}
	if f.json {
		err = printJSON(reportJSON(&report))
	} else {
		err = printReport(&report)
	}
	if err == nil && !report.Passed {
		return exitCode(exitNotPassed)
	}
	return err
}

// controllerLanguage is the one in --language, or else that of the file's extension, or else JavaScript.
func (f *trialFlags) controllerLanguage(path string) (sandbox.Language, error) {
	if f.language != "" {
		return sandbox.ParseLanguage(f.language)
	}
	if language, err := sandbox.ParseLanguage(strings.TrimPrefix(filepath.Ext(path), ".")); err == nil {
		return language, nil
	}
	return sandbox.LanguageJavaScript, nil
}

func printReport(report *trial.Report) error {
	word := map[bool]string{true: "PASS", false: "FAIL"}
	rows := []string{"#\tVERDICT\tENDING\tTICKS\tSCORE\tFINGERPRINT\tPROBLEM"}
	for i, v := range report.Verdicts {
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%d\t%.6g\t%.16s\t%s",
			i+1, word[v.Passed], v.Ending, v.Ticks, v.Score, tableField(v.Fingerprint), tableField(v.Problem)))
	}
	summary := fmt.Sprintf("%s: %d of %d passed, %d needed (%s on %s, %s isolation)",
		word[report.Passed], report.Passes, len(report.Verdicts), report.Needed,
		tableField(report.Simulator.Name), tableField(report.Provider), report.Isolation)
	return printTable(append(rows, "", summary))
}

func reportJSON(report *trial.Report) map[string]any {
	var verdicts []map[string]any
	for i, v := range report.Verdicts {
		verdicts = append(verdicts, map[string]any{
			"scenario":     i + 1,
			"passed":       v.Passed,
			"ending":       v.Ending.String(),
			"ticks":        v.Ticks,
			"score":        v.Score,
			"fingerprint":  v.Fingerprint,
			"problem":      v.Problem,
			"recordSha256": v.RecordSHA256,
		})
	}
	return map[string]any{
		"passed":          report.Passed,
		"passes":          report.Passes,
		"needed":          report.Needed,
		"verdicts":        verdicts,
		"simulator":       report.Simulator.Name,
		"simulatorSha256": report.Simulator.SHA256,
		"provider":        report.Provider,
		"isolation":       report.Isolation,
	}
}
