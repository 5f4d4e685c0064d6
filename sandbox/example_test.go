package sandbox_test

import (
	"context"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Run one cell in this process, and read its result.
func Example() {
	// The engine is either built in, or was downloaded once by wasm.FetchEngine.
	ctx := context.Background()
	provider, err := wasm.New(ctx, wasm.Config{})
	if err != nil {
		panic(err)
	}
	defer provider.Close()

	res, err := provider.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: `console.log("hello"); 6 * 7`})
	if err != nil {
		panic(err)
	}
	fmt.Print(res.Stdout)
	fmt.Println(res.Value)
	fmt.Println(res.Outcome, "at tier", res.Isolation)
	// Output:
	// hello
	// 42
	// ok at tier process
}

// Code that throws is not an error of Run. The result says what happened.
func ExampleResult() {
	ctx := context.Background()
	provider, err := wasm.New(ctx, wasm.Config{})
	if err != nil {
		panic(err)
	}
	defer provider.Close()

	res, err := provider.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: `throw new RangeError("too far")`})
	if err != nil {
		panic(err)
	}
	if res.Outcome != sandbox.OutcomeOK {
		fmt.Printf("%s, exit code %d: %s: %s\n", res.Outcome, res.ExitCode, res.Error.Name, res.Error.Message)
	}
	// Output: error, exit code 1: RangeError: too far
}

// A request whose floor is above the provider's tier is refused before any code runs.
func ExampleNotDispatchedReason() {
	ctx := context.Background()
	provider, err := wasm.New(ctx, wasm.Config{})
	if err != nil {
		panic(err)
	}
	defer provider.Close()

	_, err = provider.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: "6 * 7", MinimumIsolation: sandbox.IsolationVM})
	if reason, nothingRan := sandbox.NotDispatchedReason(err); nothingRan {
		fmt.Println("nothing ran, because of", reason)
	}
	// Output: nothing ran, because of isolation
}
