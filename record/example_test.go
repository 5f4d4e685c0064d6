package record_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// Check that a result is the answer to a request, and has not changed since.
func ExampleVerify() {
	ctx := context.Background()
	provider, err := wasm.New(ctx, wasm.Config{})
	if err != nil {
		panic(err)
	}
	defer provider.Close()

	// The record covers the request's ID, so choose one rather than have a random one made.
	req := sandbox.Request{ID: "sum-1", Language: sandbox.LanguageJavaScript, Code: "6 * 7"}
	res, err := provider.Sandbox.Run(ctx, req)
	if err != nil {
		panic(err)
	}
	fmt.Println("as returned:", record.Verify(&req, &res, ""))

	res.Value = "43"
	if failure, ok := errors.AsType[*record.Error](record.Verify(&req, &res, "")); ok {
		fmt.Println("once changed:", failure.Detail)
	}
	// Output:
	// as returned: <nil>
	// once changed: section "result" does not match
}

// Check that a session's records follow one another, with none left out.
func ExampleChain_Append() {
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

	var records []sandbox.Record
	for _, code := range []string{"let n = 1", "n += 1", "n * 21"} {
		res, err := session.RunJavaScript(ctx, sandbox.Request{Code: code})
		if err != nil {
			panic(err)
		}
		records = append(records, res.Record)
	}

	chain := record.NewChain(session.ID())
	fmt.Println(chain.Append(records[0]))
	fmt.Println(chain.Append(records[2]))
	// Output:
	// <nil>
	// the answer failed its chain check: record 3 came where record 2 was due
}
