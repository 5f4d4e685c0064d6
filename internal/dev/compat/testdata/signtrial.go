// Command signtrial adds a trial to a bundle, which the commands cannot do: signtrial KEY BUNDLE.
// It is built in a release's own tree.
package main

import (
	"context"
	"log"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	bundle := must(attest.Open(ctx, os.Args[2], must(attest.ReadPrivateKey(os.Args[1]))))
	c := must(client.New(client.Config{URL: os.Getenv("PLIMSOLL_URL"), Token: os.Getenv("PLIMSOLL_TOKEN"), OnCall: bundle.OnCall}))
	must(c.Sandbox.Run(ctx, sandbox.Request{Trial: &sandbox.Trial{
		Simulator:  "cartpole",
		Language:   sandbox.LanguageJavaScript,
		Controller: "function control(o) { return 40 * o.theta + 5 * o.omega + o.x + o.v }",
		Scenarios:  []sandbox.Scenario{{"ticks": 100}},
	}}))
	must(0, bundle.Close())
}
