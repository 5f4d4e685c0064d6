package providers_test

import (
	"context"
	"fmt"
	"log"

	"github.com/plimsoll-sandbox/plimsoll/providers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The operator chooses the provider with SANDBOX_PROVIDER. This program falls back on wasm.
func ExampleFromEnv() {
	ctx := context.Background()
	notify := func(notice string) { log.Print(notice) }
	provider, err := providers.FromEnv(ctx, providers.WithDefault("wasm"), providers.WithEngineFetch(notify))
	if err != nil {
		log.Print(err)
		return
	}
	defer provider.Close()

	res, err := provider.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: "6 * 7"})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(res.Value, "at the tier", res.Isolation)

	// A request can set a floor. Below it, nothing runs.
	_, err = provider.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: "6 * 7", MinimumIsolation: sandbox.IsolationVM})
	if reason, nothingRan := sandbox.NotDispatchedReason(err); nothingRan {
		fmt.Println("refused:", reason)
	}
	// Output:
	// 42 at the tier process
	// refused: isolation
}
