package sessions_test

import (
	"context"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// Keep variables from one call to the next, and find the session again by its key.
func Example() {
	ctx := context.Background()
	provider, err := wasm.New(ctx, wasm.Config{})
	if err != nil {
		panic(err)
	}
	defer provider.Close()

	// Without a Store, sessions end with the manager. Packages sqlite and postgres make them last.
	manager, err := sessions.NewManager(provider, sessions.Config{})
	if err != nil {
		panic(err)
	}
	defer manager.Close()

	for _, code := range []string{"const n = 6; n", "n * 7"} {
		session, created, err := manager.Open(ctx, sessions.Options{Owner: "app", Key: "chat-1"})
		if err != nil {
			panic(err)
		}
		res, err := session.RunJavaScript(ctx, sandbox.Request{Code: code})
		if err != nil {
			panic(err)
		}
		fmt.Printf("created: %t, record %d, value %s\n", created, res.Record.Sequence, res.Value)
	}
	// Output:
	// created: true, record 1, value 6
	// created: false, record 2, value 42
}

// A request ID runs at most once, so a call is safe to send again after its answer was lost.
func ExampleSession_Run() {
	ctx := context.Background()
	provider, err := wasm.New(ctx, wasm.Config{})
	if err != nil {
		panic(err)
	}
	defer provider.Close()
	manager, err := sessions.NewManager(provider, sessions.Config{})
	if err != nil {
		panic(err)
	}
	defer manager.Close()
	session, _, err := manager.Open(ctx, sessions.Options{Owner: "app"})
	if err != nil {
		panic(err)
	}

	for _, id := range []string{"first", "first", "second"} {
		res, err := session.Run(ctx, sandbox.Request{
			ID:       id,
			Language: sandbox.LanguageJavaScript,
			Code:     "globalThis.count = (globalThis.count ?? 0) + 1",
		})
		if err != nil {
			panic(err)
		}
		fmt.Println(id, res.Value)
	}
	// Output:
	// first 1
	// first 1
	// second 2
}
