package wasm_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// This runs one cell in a fresh sandbox. The first run fetches the engine into the user's cache folder.
func Example() {
	ctx := context.Background()
	provider, err := wasm.New(ctx, wasm.Config{})
	if errors.Is(err, wasm.ErrEngineNotFound) {
		if _, err := wasm.FetchEngine(ctx, ""); err != nil {
			log.Fatal(err)
		}
		provider, err = wasm.New(ctx, wasm.Config{})
	}
	if err != nil {
		log.Fatal(err)
	}
	defer provider.Close()

	res, err := provider.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: `console.log("hello"); 6 * 7`})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Print(res.Stdout)
	fmt.Println(res.Value)
	// Output:
	// hello
	// 42
}

// Code that passes a limit gives a result with an outcome, and not a Go error.
func ExampleNew_limits() {
	ctx := context.Background()
	provider := newProvider(ctx, wasm.Config{Limits: sandbox.Limits{MemoryBytes: 16 << 20}})
	defer provider.Close()

	for _, req := range []sandbox.Request{
		{Code: "new ArrayBuffer(64 << 20)"},
		{Code: "for (;;);", Timeout: 50 * time.Millisecond},
	} {
		res, err := provider.Sandbox.RunJavaScript(ctx, req)
		fmt.Println(res.Outcome, err)
	}
	// Output:
	// out_of_memory <nil>
	// timeout <nil>
}

// This provider's tier is "process", so it refuses a request with a higher floor.
func ExampleNew_floor() {
	ctx := context.Background()
	provider := newProvider(ctx, wasm.Config{})
	defer provider.Close()

	_, err := provider.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: "1", MinimumIsolation: sandbox.IsolationKernel})
	reason, nothingRan := sandbox.NotDispatchedReason(err)
	fmt.Println(reason, nothingRan)
	// Output: isolation true
}

// The cells of a session share their variables.
func ExampleNew_session() {
	ctx := context.Background()
	provider := newProvider(ctx, wasm.Config{})
	defer provider.Close()

	manager, err := sessions.NewManager(provider, sessions.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer manager.Close()
	session, _, err := manager.Open(ctx, sessions.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}

	for _, code := range []string{"const prices: number[] = [19, 23]; prices.length", "prices[0] + prices[1]"} {
		res, err := session.Run(ctx, sandbox.Request{Language: sandbox.LanguageTypeScript, Code: code})
		fmt.Println(res.Value, err)
	}
	// Output:
	// 2 <nil>
	// 42 <nil>
}

// newProvider starts the provider, and first fetches the engine if this program has none.
func newProvider(ctx context.Context, config wasm.Config) *sandbox.Provider {
	provider, err := wasm.New(ctx, config)
	if errors.Is(err, wasm.ErrEngineNotFound) {
		config.EnginePath, err = wasm.FetchEngine(ctx, config.CacheDir)
		if err == nil {
			provider, err = wasm.New(ctx, config)
		}
	}
	if err != nil {
		log.Fatal(err)
	}
	return provider
}
