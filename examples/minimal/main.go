// Command minimal runs one cell with no daemon. It uses the wasm provider unless
// SANDBOX_PROVIDER names another.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/plimsoll-sandbox/plimsoll/providers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const code = `
const orders = [
  { item: "rope", count: 3, price: 12.5 },
  { item: "chart", count: 1, price: 40 },
  { item: "shackle", count: 6, price: 3.25 },
];
console.log("total:", orders.reduce((sum, order) => sum + order.count * order.price, 0));
`

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	provider, err := providers.FromEnv(ctx,
		providers.WithDefault("wasm"),
		// Download the QuickJS engine if it is not in the cache yet.
		providers.WithEngineFetch(func(notice string) { log.Print(notice) }),
	)
	if err != nil {
		return err
	}
	defer provider.Close()

	// If the provider's isolation is below MinimumIsolation, nothing runs and err says so. Code that fails is
	// not an error here: it gives a result with a non-zero exit code.
	res, err := provider.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: code, MinimumIsolation: sandbox.IsolationProcess})
	if err != nil {
		return err
	}
	fmt.Println("provider: ", res.Provider)
	fmt.Println("isolation:", res.Isolation)
	fmt.Println("exit code:", res.ExitCode)
	fmt.Println("timed out:", res.TimedOut())
	fmt.Println("truncated:", res.Truncated())
	fmt.Println("duration: ", res.Duration)
	fmt.Print("stdout:    ", res.Stdout)
	return nil
}
