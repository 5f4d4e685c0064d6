// Command oracle tries three cart-pole controllers, and writes a report of them as one HTML
// file. It uses the wasm provider unless SANDBOX_PROVIDER names another.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/providers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/trial"
)

const (
	// accepted keeps the pole up.
	accepted = `function control({ x, v, theta, omega }) {
  return 40 * theta + 5 * omega + x + v;
}`
	// draft pushes the cart toward the middle, which looks right but tips the pole the wrong way.
	draft = `function control({ x, v, theta, omega }) {
  return 40 * theta + 5 * omega - x - v;
}`
)

// A run is one controller's trial.
type run struct {
	Name, Source string
	Result       sandbox.Result
	Episode      sandbox.Episode
	Ticks        []trial.Tick
}

func main() {
	log.SetFlags(0)
	path := flag.String("o", "oracle.html", "the report's `file`")
	flag.Parse()
	if err := writeReport(context.Background(), *path); err != nil {
		log.Fatal(err)
	}
}

func writeReport(ctx context.Context, path string) error {
	notify := func(notice string) { log.Print(notice) }
	provider, err := providers.FromEnv(ctx,
		providers.WithDefault("wasm"),
		providers.WithEngineFetch(notify),
		providers.WithSimulators(notify),
	)
	if err != nil {
		return err
	}
	defer provider.Close()

	// The same controller runs twice, to show that it gives the same fingerprint. The report depends on this
	// order.
	runs := []run{
		{Name: "Accepted", Source: accepted},
		{Name: "Accepted, again", Source: accepted},
		{Name: "Draft", Source: draft},
	}
	for i := range runs {
		r := &runs[i]
		if err := r.play(ctx, provider.Sandbox); err != nil {
			return fmt.Errorf("%s: %w", r.Name, err)
		}
		fmt.Printf("%-16s %-20s %s\n", r.Name, r.Verdict(), r.Episode.Fingerprint)
	}
	var page bytes.Buffer
	if err := render(&page, runs); err != nil {
		return err
	}
	if err := os.WriteFile(path, page.Bytes(), 0o600); err != nil {
		return err
	}
	fmt.Printf("isolation: %s\nreport:    %s\n", runs[0].Result.Isolation, path)
	return nil
}

// play runs the controller on the default scenario, and fills in the other fields of r.
func (r *run) play(ctx context.Context, runner sandbox.Runner) (err error) {
	r.Result, err = runner.Run(ctx, sandbox.Request{Trial: &sandbox.Trial{
		Simulator:  "cartpole",
		Language:   sandbox.LanguageJavaScript,
		Controller: r.Source,
		Scenarios:  []sandbox.Scenario{{}},
	}})
	if err != nil {
		return err
	}
	if failure := r.Result.Error; failure != nil {
		return fmt.Errorf("%s: %q", r.Result.Outcome, failure.Message)
	}
	r.Ticks, err = trial.Trajectory(&r.Result, 0)
	if err != nil {
		return err
	}
	r.Episode = r.Result.Trial.Episodes[0]
	return nil
}

// Balanced reports whether the pole stayed up to the end.
func (r *run) Balanced() bool { return r.Episode.Ending == sandbox.EndingCompleted }

// Verdict says how long the pole stayed up.
func (r *run) Verdict() string {
	if r.Balanced() {
		return fmt.Sprintf("balanced for %g s", r.Episode.Score)
	}
	return fmt.Sprintf("fell at %.2f s", r.Episode.Score)
}
